// While the gateway restarts, look for it, and go on once it is back.

import { address } from "/static/http/prefix.js";

const EVERY_MS = 500;
const OVERDUE_MS = 60_000;
let since;

async function look() {
  const waiting = document.querySelector("[data-restarting]");
  if (waiting) {
    since ??= Date.now();
    const options = { signal: AbortSignal.timeout(10_000) };
    const response = await fetch(address("/settings/restarting"), options).catch(() => null);
    if (response?.ok && response.redirected) return location.assign(response.url);
    waiting.querySelector("[data-overdue]").hidden = Date.now() - since < OVERDUE_MS;
  }
  setTimeout(look, EVERY_MS);
}
look();
