// No button acts until the page's modules have run, since they ask before a form is sent.
// This script is no module, so it runs before anything is shown.

{
  const root = document.documentElement;
  let hasFailed = false;
  root.classList.add("loading");

  // The stylesheet stops a finger. This stops the keyboard, where Enter in a field is a click too.
  addEventListener("click", (event) => {
    if (!root.matches(".loading") || !event.isTrusted || !event.target.closest("button, [type=submit]")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);

  // A proxy may add scripts of its own, which the content security policy blocks.
  addEventListener("error", ({ target }) => {
    hasFailed ||= target.type === "module" && target.src?.startsWith(`${location.origin}/`);
  }, true);

  addEventListener("DOMContentLoaded", () => hasFailed || root.classList.remove("loading"));

  // A load that was stopped ends here too, with no DOMContentLoaded before it.
  document.addEventListener("readystatechange", () => {
    if (document.readyState !== "complete" || !root.matches(".loading")) return;
    const link = Object.assign(document.createElement("a"), { href: "", textContent: "Reload it" });
    // Following the link would drop the fragment, where a guest's link has its secret.
    link.addEventListener("click", (event) => (event.preventDefault(), location.reload()));
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    notice.append("Part of this page did not arrive, so its buttons are off. ", link);
    document.querySelector("main")?.prepend(notice);
  });
}
