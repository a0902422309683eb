// A tap is for the button that the person saw, even if the page changes by itself just before it.

const REACTION_MS = 700;

// Two buttons can look the same, and answer different questions.
export function meaning(control) {
  const hidden = [...(control.form?.querySelectorAll("[type=hidden]") ?? [])].map((each) => each.value);
  return `${control.form?.getAttribute("action")} ${hidden} ${control.outerHTML}`;
}

const buttons = () => [...document.querySelectorAll("main form[method=post] button")];

function placed(button) {
  const { left, top } = button.getBoundingClientRect();
  return `${Math.round(left)} ${Math.round(top)} ${meaning(button)}`;
}

// Make a change to the page. A button that it brings or moves takes no tap for a moment.
export function steadily(change) {
  const before = new Set(buttons().map(placed));
  change();
  for (const button of buttons().filter((each) => !before.has(placed(each)))) {
    button.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, REACTION_MS);
  }
}
