// The grant forms: a capability decides which fields there are, and a long list can be narrowed.

import { clearComplaints, complain } from "../http/complaints.js";

// A limit outlasts a form that has no place for it, or a slip of the finger would widen the grant.
const kept = new Map();
let asks = false;

// What does not depend on the capability moves to its new form as it is.
function carryOver(old, fresh) {
  for (const part of old.querySelectorAll("[data-kept]")) kept.set(part.id, part);
  for (const [id, part] of kept) fresh.querySelector(`#${id}`)?.replaceWith(part);
  const chosen = new FormData(old);
  for (const box of fresh.querySelectorAll("[name=targets]")) box.checked = chosen.getAll("targets").includes(box.value);
  for (const option of fresh.elements.target?.options ?? []) option.selected ||= option.value === chosen.get("target");
  asks = old.elements.ask?.checked ?? asks;
  if (fresh.elements.ask) fresh.elements.ask.checked ||= asks;
}

// The list must never name another capability than the form below it.
function showChosen(chooser) {
  const capability = chooser.nextElementSibling.elements.capability.value;
  chooser.elements.capability.value = chooser.querySelector("code").textContent = capability;
}

async function loadChosen(chooser) {
  const list = chooser.elements.capability;
  const wanted = list.value;
  const url = `${chooser.action}?${new URLSearchParams(new FormData(chooser))}`;
  clearComplaints();
  chooser.nextElementSibling.ariaBusy = "true";
  const html = await fetch(url).then((response) => response.text()).catch(() => "");
  if (list.value !== wanted) return;
  const old = chooser.nextElementSibling;
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("[data-choose] + form");
  old.ariaBusy = "false";
  if (fresh) {
    carryOver(old, fresh);
    old.replaceWith(fresh);
    history.replaceState(null, "", url);
  } else complain(old, "The form for that could not be loaded. Choose it again, or reload the page.");
  showChosen(chooser);
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-choose] select")) loadChosen(target.form);
});

// A choice can come before this script does, and a browser can put an earlier one back.
function catchUp() {
  for (const chooser of document.querySelectorAll("[data-choose]")) {
    const form = chooser.nextElementSibling;
    if (form.ariaBusy !== "true" && chooser.elements.capability.value !== form.elements.capability.value) loadChosen(chooser);
  }
}
catchUp();
addEventListener("pageshow", catchUp);

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-caller]")) return;
  target.form.elements.who.value = target.dataset.caller;
  target.closest("details").open = false;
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
