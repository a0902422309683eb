// A tile for each target that a caller may see, with a control for all that it may send.
//
// One action is one job. What was asked, what the gateway answered and what the device reports are
// shown apart, and no report is shown as current while the gateway or the provider is away.

import { awaitAnswer, unsent } from "./consent.js";
import { element, sentenceCase, widgetFor } from "./widgets.js";

const POLL_MS = 3000;
const PATIENCE_MS = 8000;
const DOUBLE_TAP_MS = 700;
const RETRY_MS = 30_000;
const SHOWN_MS = { ok: 6000, warn: 30_000, bad: 15_000 };

// docs/plugin-pages.md has the options, through which a page uses its own routes.
export function showControls(container, { load, send, consent, explain = () => null, empty = "", server = "gateway" }) {
  const away = element("p", { className: "notice warn", hidden: true }, `The ${server} is not answering. Trying again…`);
  const nothing = element("p", { className: "card empty", hidden: true }, empty);
  const grid = element("div", { className: "tiles" });
  const tiles = new Map();
  let timer;
  let turn = 0;
  let stopped = false;
  away.setAttribute("role", "status");
  container.replaceChildren(away, nothing, grid);

  function draw(targets) {
    const shown = targets.map((each) => {
      if (!tiles.has(each.identity)) tiles.set(each.identity, new Tile({ send, consent, explain, refresh }));
      return tiles.get(each.identity).show(each);
    });
    for (const [identity, tile] of tiles) {
      if (shown.includes(tile.node)) continue;
      // The job that spends a grant's last use must still get its answer read.
      if (tile.hasAnswer) tile.lapse("No longer allowed");
      else if (tiles.delete(identity)) tile.node.remove();
    }
    // Moving a node would take the focus from it, so only new ones are placed.
    shown.forEach((node, index) => node.isConnected || grid.insertBefore(node, grid.children[index] ?? null));
    nothing.hidden = tiles.size > 0 || !empty;
  }

  async function refresh() {
    clearTimeout(timer);
    const mine = ++turn;
    if (stopped) return;
    if (document.hidden) return tiles.forEach((tile) => tile.lapse("Not known"));
    const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
    const targets = await Promise.race([load(), late]).catch(() => null);
    if (mine !== turn) return;
    away.hidden = Boolean(targets);
    if (targets) draw(targets);
    else tiles.forEach((tile) => tile.lapse("Not known"));
    timer = setTimeout(refresh, POLL_MS);
  }

  function stop() {
    stopped = true;
    tiles.forEach((tile) => tile.stopWaiting());
    refresh();
    container.replaceChildren();
  }

  document.addEventListener("visibilitychange", refresh);
  refresh();
  return { refresh, stop };
}

class Tile {
  #page;
  #target;
  #drawn;
  #observed;
  #controls = [];
  #actions = new Map();
  #said = null;
  #waiting = null;
  #title = element("h2");
  #badge = element("span");
  #fields = element("fieldset");
  #answer = element("p", { className: "answer" });
  #buttons = element("div", { className: "row consent-buttons" });

  constructor(page) {
    this.#page = page;
    this.#answer.setAttribute("role", "status");
    const heading = element("div", { className: "row spread" }, this.#title, this.#badge);
    this.node = element("section", { className: "tile device" }, heading, this.#fields, this.#answer, this.#buttons);
  }

  get hasAnswer() {
    return this.#said !== null && Date.now() < this.#said.until;
  }

  show(target) {
    this.#target = target;
    this.#title.textContent = target.title;
    this.node.setAttribute("aria-label", target.title);
    const usable = target.capabilities.filter((each) => each.takes_jobs);
    const shape = JSON.stringify(usable.map((each) => [each.id, each.inputs.map(({ value, ...rest }) => rest)]));
    if (shape !== this.#drawn) {
      this.#drawn = shape;
      this.#controls = usable.map((each) => controlFor(each, (values) => this.#act(each.id, values)));
      this.#fields.replaceChildren(...this.#controls.map((each) => each.node));
      this.#fields.hidden = usable.length === 0;
    }
    if (!target.connected) return this.lapse("Not connected");
    if (target.state === "unavailable") return this.lapse("Offline");

    const values = usable.map((each) => each.inputs.map((input) => input.value));
    this.#controls.forEach((each, index) => each.observe(values[index]));
    this.#fields.disabled = false;
    Object.assign(this.#badge, { className: "badge", textContent: stateInWords(target), hidden: target.state === null });
    const observed = JSON.stringify([target.state, values]);
    const isOutdated = this.#said?.isFailure && observed !== this.#observed;
    if (isOutdated || !this.hasAnswer) this.#say(null);
    this.#observed = observed;
    return this.node;
  }

  // Nothing is known of the target now, for this reason.
  lapse(reason) {
    this.#observed = null;
    // Nothing can be sent now, so the time in which a repeat is the same job has not begun.
    for (const action of this.#actions.values()) {
      if (action.isUnanswered && Date.now() < action.until) action.until = Date.now() + RETRY_MS;
    }
    this.#controls.forEach((each) => each.observe([]));
    this.#fields.disabled = true;
    Object.assign(this.#badge, { className: "badge warn", textContent: reason, hidden: false });
    if (this.#said?.tone === "ok" && !this.hasAnswer) this.#say(null);
    return this.node;
  }

  stopWaiting() {
    this.#waiting?.abort();
  }

  async #act(capability, values) {
    const wish = JSON.stringify(values);
    const last = this.#actions.get(capability);
    const isRepeat = last?.wish === wish && Date.now() < last.until;
    if (isRepeat && !last.isUnanswered) return;
    last?.superseded.abort();
    this.stopWaiting();
    const job = isRepeat ? last.job : { job_id: newId(), capability, target: this.#target.target, arguments: values };
    const action = { job, wish, until: Infinity, superseded: new AbortController() };
    const { signal } = action.superseded;
    this.#actions.set(capability, action);

    const progress = (text) => signal.aborted || this.#say({ text, tone: "", until: Infinity });
    const send = () => {
      progress("Sending…");
      return this.#page.send(action.job, { progress, signal }).catch(() => null);
    };
    const waiting = (this.#waiting = new AbortController());
    let answer = await send();
    while (answer?.failure_code === "CONSENT_REQUIRED" && answer.consent && this.#page.consent) {
      const state = await this.#ask(answer.consent, progress, waiting);
      if (state === "allowed") action.job = { ...job, job_id: newId() };
      answer = state === "allowed" ? await send() : unsent(state);
    }
    if (signal.aborted) return;
    action.isUnanswered = !answer;
    action.until = Date.now() + (answer ? DOUBLE_TAP_MS : RETRY_MS);
    const outcome = outcomeOf(answer);
    const text = (answer && this.#page.explain(answer)) || outcome.text;
    this.#say({ ...outcome, text, until: Date.now() + SHOWN_MS[outcome.tone] });
    this.#page.refresh();
    setTimeout(this.#page.refresh, 1000); // A device reports its new state a moment later.
  }

  // With `decide`, the person at the page is the one to ask, and confirms in a second step.
  async #ask(id, progress, waiting) {
    if (waiting.signal.aborted) return "cancelled";
    const { read, decide } = this.#page.consent;
    const button = (text, className, onclick) => element("button", { className, onclick }, text);
    const cancel = () => {
      waiting.abort();
      decide?.(id, false).catch(() => null);
    };
    const buttons = [button("Cancel", "", cancel)];
    if (decide) {
      const confirm = () => decide(id, true).catch(() => progress("That did not get through. Try again."));
      const sentence = (await read(id, 0).catch(() => null))?.sentence ?? "go ahead";
      buttons.push(button(`Yes, ${sentence}`, "primary", confirm));
    }
    if (waiting.signal.aborted) return "cancelled";
    progress(decide ? "Nothing is sent until you confirm." : "Waiting for your host. Keep this page open.");
    this.#buttons.append(...buttons);
    const state = await awaitAnswer(id, read, waiting.signal);
    buttons.forEach((each) => each.remove());
    return state === "denied" && decide ? "cancelled" : state;
  }

  #say(said) {
    this.#said = said;
    this.#answer.textContent = said?.text.replaceAll("`", "") ?? "";
    this.#answer.dataset.tone = said?.tone ?? "";
  }
}

// One argument is sent as soon as it is set. Several, or text, wait for a button.
function controlFor(allowed, act) {
  const { properties = {}, required = [] } = allowed.arguments;
  const alone = allowed.inputs.length === 1 ? allowed.inputs[0] : null;
  const widgets = allowed.inputs.map((input) =>
    widgetFor(input, {
      schema: properties[input.argument] ?? {},
      required: required.includes(input.argument),
      commit: alone && ((value) => act({ [alone.argument]: value })),
    }),
  );
  const node = element("form", { className: "control" }, ...widgets.map((each) => each.node));
  node.dataset.capability = allowed.id;
  const needsButton = !widgets[0]?.sendsItself;
  if (needsButton) {
    if (widgets.length) node.prepend(element("small", {}, sentenceCase(allowed.sentence)));
    node.append(element("button", {}, widgets.length ? "Send" : sentenceCase(allowed.sentence)));
  }
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    const given = allowed.inputs.map((input, index) => [input.argument, widgets[index].take?.()]);
    if (needsButton) act(Object.fromEntries(given.filter(([, value]) => value !== undefined)));
  });
  return { node, observe: (values) => widgets.forEach((each, index) => each.observe(values[index] ?? null)) };
}

function outcomeOf(answer) {
  if (!answer) return { tone: "warn", isFailure: true, text: "No answer, so it may or may not have been sent. It is safe to do the same again." };
  if (answer.stage === "provider-accepted") return { tone: "ok", text: "Accepted." };
  if (["unknown", "edge-accepted"].includes(answer.stage)) return { tone: "warn", text: "It may or may not have worked. Check the device." };
  const who = answer.stage === "provider-rejected" ? "The provider refused." : "Not sent.";
  return { tone: "bad", isFailure: true, text: `${who} ${answer.detail ?? ""}`.trim() };
}

function stateInWords({ state, unit }) {
  if (state === null) return "";
  if (/^\d{4}-\d\d-\d\dT/.test(state) && Date.parse(state)) {
    return new Date(state).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  return unit ? `Now ${state} ${unit}` : `Now ${state.replaceAll("_", " ")}`;
}

// `crypto.randomUUID` exists only over HTTPS and on localhost.
function newId() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");
}
