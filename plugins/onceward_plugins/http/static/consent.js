// Waiting for a person's answer to a job that asked for consent.
//
// It gives "allowed" only while the page is in sight and has been attended all along, so that no
// door opens after the asker has left.

const WAIT_S = 20;
const PAUSE_MS = 1000;
const AWAY_MS = 30_000;
const GIVE_UP_MS = 12 * 60_000; // By then the request and any yes have lapsed.

// Resolves to the request's state once it has an answer, or to "cancelled", "away" or "lost".
// `read(id, waitS)` gives `{state}`, after waiting that long if it can.
export async function awaitAnswer(id, read, signal) {
  const startedAt = Date.now();
  const done = new AbortController();
  let seenAt = startedAt;
  let end;
  const ended = new Promise((resolve) => (end = resolve));
  const stop = (why) => done.signal.aborted || (done.abort(), end(why));

  // The clock, and no timer, measures an absence: a sleeping phone runs no timers.
  function look() {
    if (Date.now() - seenAt > AWAY_MS) stop("away");
    else if (Date.now() - startedAt > GIVE_UP_MS) stop("lost");
    else if (!document.hidden) seenAt = Date.now();
  }

  async function follow() {
    while (!done.signal.aborted) {
      const pause = new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      const late = new Promise((resolve) => setTimeout(resolve, (WAIT_S + 10) * 1000));
      const state = (await Promise.race([read(id, WAIT_S), late]).catch(() => null))?.state;
      look();
      const isOpen = !state || ["pending", "suspended"].includes(state);
      if (!isOpen && !(state === "allowed" && document.hidden)) return stop(state);
      await pause;
    }
  }

  if (signal.aborted) return "cancelled";
  const timer = setInterval(look, PAUSE_MS);
  signal.addEventListener("abort", () => stop("cancelled"), { signal: done.signal });
  addEventListener("pagehide", () => stop("away"), { signal: done.signal });
  follow();
  return ended.finally(() => clearInterval(timer));
}

const WHY_NOT = {
  denied: "Your host said no.",
  lapsed: "The request has lapsed. You can ask again.",
  used: "The yes was used already, perhaps on another screen.",
  away: "You left this page, so it stopped waiting. You can ask again.",
  lost: "No answer reached this page. You can ask again.",
  cancelled: "Cancelled.",
};

// What a tile shows in place of a receipt, when the wait has ended without a yes.
export function unsent(why) {
  return { stage: "edge-rejected", failure_code: "CONSENT_CLOSED", detail: WHY_NOT[why] };
}
