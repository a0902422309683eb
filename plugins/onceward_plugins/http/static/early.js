// A page takes taps before its modules have come, and they may never come.
// This script is no module, so it runs before anything is shown.

{
  const loading = new AbortController();
  const first = { capture: true, signal: loading.signal };
  const takeWaiting = () => {
    const button = document.querySelector("button[data-waiting]");
    button?.removeAttribute("data-waiting");
    return button;
  };

  // The last button tapped waits for the modules. Enter in a field taps its form's button too.
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.detail > 1) return; // The first tap of the two may have been on another page.
    takeWaiting();
    button.dataset.waiting = "";
  }, first);

  // The tap was for the form as it stood.
  addEventListener("input", takeWaiting, first);

  // On the window, so that it comes after what the modules do at this event.
  addEventListener("DOMContentLoaded", () => {
    loading.abort();
    takeWaiting()?.click();
  });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.ariaBusy === "true" || form.getAttribute("method")?.toLowerCase() !== "post") return;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
