// What draws one `Input`. A widget has a `node`, and `observe(value)` for what the device reports.
//
// Given `commit`, one that `sendsItself` calls it once for each finished gesture. Any other waits
// until its form asks with `take()`.

const SETTLE_MS = 700;
const HOLD_MS = 5000;
const MOST_BUTTONS = 4;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const sentenceCase = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function widgetFor(input, options) {
  if (input.kind === "slider" || input.kind === "stepper") return number(input, options);
  if (!input.choices.length) return text(input, options);
  return options.commit && input.choices.length <= MOST_BUTTONS ? buttons(input, options) : list(input, options);
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// The line above a field: its name, and what the device last reported.
function captioned(input, field, ...parts) {
  const now = element("small", { className: "now" });
  const name = sentenceCase(input.label);
  field.setAttribute("aria-label", name);
  const node = element("div", {}, element("div", { className: "row spread" }, element("span", {}, name), now), ...parts);
  return { node, report: (words) => (now.textContent = words ? `Now ${words}` : "") };
}

function buttons(input, { commit }) {
  const all = input.choices.map(({ value, label }) =>
    element("button", { type: "button", onclick: () => commit(value) }, input.kind === "switch" ? sentenceCase(label) : label),
  );
  const group = element("div", { className: "row choice" }, ...all);
  group.setAttribute("role", "group");
  group.setAttribute("aria-label", sentenceCase(input.label));
  // A switch's own words say what it does. A bare 100% does not.
  const node = input.kind === "switch" ? group : captioned(input, group, group).node;
  const observe = (value) => all.forEach((each, index) => each.setAttribute("aria-pressed", isSame(input.choices[index].value, value)));
  return { node, observe, sendsItself: true };
}

function list(input, { schema, required }) {
  const { choices } = input;
  const field = element("select", { required }, new Option("Choose…", ""), ...choices.map((each, index) => new Option(each.label, index)));
  field.selectedIndex = choices.length === 1 ? 1 : 1 + choices.findIndex((each) => isSame(each.value, schema.default));
  const { node, report } = captioned(input, field, field);
  return {
    node,
    observe: (value) => report(choices.find((each) => isSame(each.value, value))?.label ?? value),
    take: () => choices[field.value]?.value,
  };
}

function text(input, { schema, required }) {
  const field = element("input", { type: input.secret ? "password" : "text", required, autocomplete: "off", autocapitalize: "none" });
  const { node, report } = captioned(input, field, field);
  const isText = (schema.anyOf ?? [schema]).some((each) => each.type === "string");

  function take() {
    const typed = field.value;
    if (input.secret) field.value = "";
    if (!typed) return undefined;
    try {
      return isText ? typed : JSON.parse(typed);
    } catch {
      return typed; // The job's own check then says what is wrong with it.
    }
  }
  return { node, observe: report, take };
}

// Numbers as people see them: in the household's unit, and on the device's steps.
function scaleOf(input) {
  const { factor = 1, offset = 0, unit = input.unit, step = input.step } = input.scale ?? {};
  const rounded = (value, places) => Number(value.toFixed(places));
  const shown = (value) => rounded(value * factor + offset, input.scale ? 1 : 6);
  const grain = step ?? (input.kind === "slider" ? (input.max - input.min) / 100 || 1 : 1);
  const onStep = (value, round) => rounded(round(rounded(value / grain, 6)) * grain, 6);
  let [min, max] = [input.min === null ? -Infinity : shown(input.min), input.max === null ? Infinity : shown(input.max)];
  if (onStep(min, Math.ceil) <= onStep(max, Math.floor)) [min, max] = [onStep(min, Math.ceil), onStep(max, Math.floor)];
  const within = (value, low = min, high = max) => Math.min(Math.max(value, low), high);
  return {
    min, max, grain, unit, shown, within,
    words: (value) => `${value}${["", "%"].includes(unit) ? "" : " "}${unit}`,
    next: (value, by) => within(onStep(value + by * grain, by > 0 ? Math.floor : Math.ceil)),
    sent: (value) => within(rounded((value - offset) / factor, input.scale ? 2 : 6), input.min ?? -Infinity, input.max ?? Infinity),
  };
}

function number(input, { schema, required, commit }) {
  const scale = scaleOf(input);
  const isSlider = input.kind === "slider" && Number.isFinite(scale.max - scale.min);
  const field = element("input", { type: isSlider ? "range" : "number", step: isSlider ? scale.grain : "any", required });
  for (const end of ["min", "max"]) if (Number.isFinite(scale[end])) field[end] = scale[end];
  const beside = element("span", { className: "amount" });
  const stepButton = (by, sign, word) => element("button", { type: "button", ariaLabel: `${word} ${input.label}`, onclick: () => step(by) }, sign);
  const parts = isSlider ? [field, beside] : [stepButton(-1, "−", "Lower"), field, beside, stepButton(1, "+", "Raise")];
  const { node, report } = captioned(input, field, element("div", { className: "number" }, ...parts));

  let observed = typeof schema.default === "number" && !commit ? scale.shown(schema.default) : null;
  let chosen = null;
  let heldUntil = 0; // Until then, the field shows what was chosen and not what is observed.
  let isKeyDown = false;
  let isByPointer = false;
  let timer;

  function draw() {
    if (Date.now() >= heldUntil) chosen = null;
    const value = chosen ?? observed;
    if (field.value !== String(value)) field.value = value ?? (isSlider ? scale.min : "");
    field.classList.toggle("blank", value === null);
    beside.textContent = isSlider ? (value === null ? "" : scale.words(value)) : scale.unit;
    field.setAttribute("aria-valuetext", value === null ? "not known" : scale.words(value));
  }

  function choose(value) {
    clearTimeout(timer);
    [chosen, heldUntil] = [value, value === null ? 0 : Infinity];
    draw();
  }

  function finish() {
    clearTimeout(timer);
    if (!commit || heldUntil !== Infinity) return;
    if (!field.reportValidity() || chosen === null) return;
    heldUntil = Date.now() + HOLD_MS;
    commit(scale.sent(chosen));
  }

  function finishSoon() {
    clearTimeout(timer);
    if (!isKeyDown) timer = setTimeout(finish, SETTLE_MS);
  }

  function step(by) {
    const from = chosen ?? observed;
    const middle = Number.isFinite(scale.min + scale.max) ? (scale.min + scale.max) / 2 : 0;
    const to = scale.next(from ?? middle, by);
    // From outside the range, the nearest allowed value may lie the other way.
    if (from === null || (to - from) * by > 0) choose(to);
    finishSoon();
  }

  field.addEventListener("input", () => {
    if (isSlider) return choose(field.valueAsNumber);
    clearTimeout(timer);
    [chosen, heldUntil] = [field.value === "" ? null : field.valueAsNumber, Infinity];
  });
  field.addEventListener("change", () => {
    if (isSlider && !isByPointer) finishSoon();
    else if (isSlider) finish();
  });
  field.addEventListener("pointerdown", () => (isByPointer = true));
  // A finger that only scrolls the page across a slider has chosen nothing.
  field.addEventListener("pointercancel", () => isSlider && choose(null));
  field.addEventListener("blur", () => (field.validity.valid && chosen !== null ? finishSoon() : choose(null)));
  node.addEventListener("keydown", (event) => {
    [isKeyDown, isByPointer] = [event.key !== "Tab", false];
    if (isSlider || event.target !== field) return;
    const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (by || (commit && event.key === "Enter")) event.preventDefault();
    if (by) step(by);
    else if (event.key === "Enter") finish();
  });
  node.addEventListener("keyup", (event) => {
    isKeyDown = false;
    // A half-typed number is not sent: that waits for Enter, or for the field to be left.
    if (isSlider || event.target !== field || /^Arrow(Up|Down)/.test(event.key)) finishSoon();
  });
  node.addEventListener("focusout", () => (isKeyDown = false), true);
  // A drag that ends where it began changes nothing, and the slider must follow the device again.
  field.addEventListener("pointerup", () => isSlider && commit && chosen === observed && choose(null));

  function observe(value) {
    report(value === null ? "" : scale.words(scale.shown(value)));
    if (commit) observed = value === null ? null : scale.shown(value);
    if (heldUntil !== Infinity) draw();
  }

  function take() {
    const value = chosen ?? observed ?? (isSlider && required ? field.valueAsNumber : null);
    return value === null ? undefined : scale.sent(value);
  }
  return { node, observe, take, sendsItself: Boolean(commit) };
}
