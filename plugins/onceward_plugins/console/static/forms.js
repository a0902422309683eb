// The grant forms: a capability decides which fields there are, and a long list can be narrowed.

let byKeyboard = false;
document.addEventListener("keydown", () => (byKeyboard = true));
document.addEventListener("pointerdown", () => (byKeyboard = false));

document.addEventListener("change", ({ target }) => {
  const chooser = target.closest("[data-choose]");
  if (!chooser) return;
  const form = chooser.nextElementSibling;
  chooser.elements.who.value = form.elements.who.value;
  // Arrow keys change a list at each step, so the keyboard gets a button instead.
  if (!byKeyboard) return chooser.submit();
  const changed = !target.selectedOptions[0].defaultSelected;
  chooser.querySelector("button").hidden = !changed;
  form.hidden = changed;
});

document.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-filter]")) return;
  const wanted = target.value.trim().toLowerCase();
  for (const label of target.closest("fieldset").querySelectorAll("label")) {
    // A ticked target stays in sight, so that nothing is granted unseen.
    label.hidden = !label.control.checked && !label.textContent.toLowerCase().includes(wanted);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("[data-filter]")) event.preventDefault();
});

// Going back must not leave the list naming another capability than the form below it.
addEventListener("pageshow", () => document.querySelector("[data-choose]")?.reset());

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-more-hours]")) return;
  const rows = target.form.querySelectorAll("[data-hours]");
  const row = rows[0].cloneNode(true);
  for (const field of row.querySelectorAll("input")) {
    field.name = field.name.replace(/\d+/, rows.length);
    if (field.type === "checkbox") field.checked = false;
    else field.value = "";
  }
  target.before(row);
  row.querySelector("input").focus();
});
