// A proxy may serve the gateway under a prefix. Scripts still write paths from the gateway's root.

const prefix = document.querySelector("meta[name=prefix]")?.content ?? "";
const isFromRoot = (path) => typeof path === "string" && /^\/(?![/\\])/.test(path);

// The whole address of one of the gateway's paths, such as "/v1/jobs".
export const address = (path) => (isFromRoot(path) ? location.origin + prefix + path : path);

// This page's path and query, from the gateway's root.
export const here = () => (location.pathname.slice(prefix.length) || "/") + location.search;

// The rest is for scripts that do not call `address`. A path read from the page has the prefix.
const isOutside = (path) => isFromRoot(path) && !path.startsWith(`${prefix}/`);
const NAMES = ["href", "src", "action", "formaction"];

function bringInside(element) {
  for (const name of NAMES) {
    const path = element.getAttribute(name);
    if (isOutside(path)) element.setAttribute(name, prefix + path);
  }
}

if (prefix) {
  const plainFetch = fetch;
  window.fetch = (path, options) => plainFetch(isOutside(path) ? address(path) : path, options);
  new MutationObserver((changes) => {
    for (const { type, target, addedNodes } of changes) {
      if (type === "attributes") bringInside(target);
      for (const node of addedNodes) {
        if (node instanceof Element) [node, ...node.querySelectorAll("*")].forEach(bringInside);
      }
    }
  }).observe(document, { subtree: true, childList: true, attributeFilter: NAMES });
}
