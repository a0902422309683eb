// A code is sent to a page only once. It is hidden when the page's live part names a newer one.

new MutationObserver(() => {
  const shown = document.querySelector("[data-shown]");
  if (shown) shown.hidden = !document.getElementById(shown.dataset.shown);
}).observe(document, { childList: true, subtree: true });
