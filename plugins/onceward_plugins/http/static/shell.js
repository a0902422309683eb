// What every page shares. Forms also work with scripts turned off; links that sign in do not.

import { clearComplaints, complain, hasLostSession, offerSignIn } from "./complaints.js";
import { sendOnce } from "./once.js";
import { address, here } from "./prefix.js";
import { meaning, steadily } from "./steady.js";

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// A refusal is shown in `place`, so that nothing typed is lost.
async function post(url, fields, place) {
  clearComplaints();
  let response;
  try {
    response = await sendOnce(url, { method: "POST", body: fields, headers: { "X-Onceward-Form": "1" } });
  } catch {
    return complain(place, "No answer came, so this may or may not be done. Sending it again will not do it twice.");
  }
  if (hasLostSession(response)) return offerSignIn(place);
  if (!response.ok) {
    const failure = await response.json().catch(() => ({}));
    return complain(place, failure.detail ?? `The answer was ${response.status}.`);
  }
  if (response.status === 204) {
    const next = new URL(response.headers.get("Location") ?? "", location.href);
    const samePage = next.pathname === location.pathname && next.search === location.search;
    if (samePage && next.hash) {
      location.hash = next.hash;
      location.reload();
    } else location[samePage ? "replace" : "assign"](next);
    return;
  }
  const filename = response.headers.get("Content-Disposition")?.split("''")[1];
  if (filename) {
    const href = URL.createObjectURL(await response.blob());
    return Object.assign(document.createElement("a"), { href, download: decodeURIComponent(filename) }).click();
  }
  const page = parse(await response.text());
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  const start = document.querySelector("main [autofocus]");
  if (!start) scrollTo(0, 0);
  (start ?? document.querySelector("main")).focus({ preventScroll: !start });
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  // Attributes, since a field named `action` or `method` hides the property.
  if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
  event.preventDefault();
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  form.ariaBusy = "true";
  try {
    await post(url, new URLSearchParams(new FormData(form, submitter)), form);
  } finally {
    form.ariaBusy = "false";
  }
});

// The second tap of a double tap may land on the next page, and on another button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button:not([type=button])")) event.preventDefault();
});

// A page that comes back from the browser's memory has old data, and forms that were already sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  event.preventDefault();
  // The clipboard API exists only over HTTPS and on localhost.
  const field = Object.assign(document.createElement("textarea"), { value: button.dataset.copy });
  button.after(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  button.focus();
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? "Copied" : "Select it and copy";
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
});

function signInFromLink() {
  if (!location.hash.startsWith("#token=")) return;
  const token = decodeURIComponent(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  const fields = new URLSearchParams({ token, next: form?.elements.next.value ?? here() });
  post(address("/sign-in"), fields, form ?? document.querySelector("main"));
}
addEventListener("hashchange", signInFromLink);

// A link from another site or app comes without the session's cookie, which is SameSite=Strict.
// What this page asks for has it, so a browser that is signed in already can go on.
async function goOnIfSignedIn() {
  const next = document.getElementById("sign-in")?.elements.next.value;
  const wasSentHere = location.search && !location.hash && !document.referrer.includes(location.pathname);
  if (!next || !wasSentHere) return;
  const headers = { "X-Onceward-Form": "1", "X-Onceward-Live": "1" };
  const response = await fetch(address(next), { method: "HEAD", headers }).catch(() => null);
  if (response && ![401, 403].includes(response.status)) location.replace(address(next));
}
goOnIfSignedIn();
signInFromLink();

const served = new WeakMap();
const NOTICE_READ_MS = 6000;

// A notice tells of the moment when its page was made. Once that has changed, it may be false.
function retireNotice() {
  const notice = document.querySelector("[data-notice]");
  if (notice) setTimeout(() => steadily(() => notice.remove()), NOTICE_READ_MS - performance.now());
}

// Replace a live region only when it has changed, and never under someone's hands.
function update(region, fresh) {
  if (!fresh || fresh.innerHTML === (served.get(region) ?? region.innerHTML)) return;
  const active = region.contains(document.activeElement) ? document.activeElement : null;
  const selection = getSelection();
  if (active?.matches("input, select, textarea") || region.querySelector("[aria-busy=true]")) return;
  if (!selection.isCollapsed && region.contains(selection.anchorNode)) return;
  const open = [...region.querySelectorAll("details[id][open]")].map((details) => details.id);
  served.set(region, fresh.innerHTML);
  retireNotice();
  const focused = active && meaning(active);
  region.replaceChildren(...fresh.childNodes);
  open.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  if (active) {
    const same = (each) => (active.id ? each.id === active.id : meaning(each) === focused);
    [...region.querySelectorAll(active.tagName)].find(same)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const regions = [...document.querySelectorAll("[data-live][id]")];
  if (regions.length && !document.hidden) {
    try {
      const response = await fetch(location.href, {
        headers: { "X-Onceward-Live": document.querySelector("main").dataset.key },
        signal: AbortSignal.timeout(10_000),
      });
      if (response.redirected) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const page = parse(await response.text());
      steadily(() => regions.forEach((region) => update(region, page.getElementById(region.id))));
      document.body.classList.remove("stale");
    } catch {
      document.body.classList.add("stale");
    }
  }
  schedule();
}

let timer;
function schedule() {
  clearTimeout(timer);
  const periods = [...document.querySelectorAll("[data-live]")].map((each) => +each.dataset.live || 5);
  timer = setTimeout(refresh, 1000 * (periods.length ? Math.min(...periods) : 5));
}
schedule();
document.addEventListener("visibilitychange", refresh);
