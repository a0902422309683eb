// The dialog that edits one person. Changing a list leaves what is typed in the form above it.
import { address } from "/static/http/prefix.js";
import { $, aside, ask, attempt, badge, fill, h, homeBadge, onSubmit, when } from "./dom.js";

const dialog = $("#editor");
const STATES = {
  active: ["Active", "ok"],
  not_started: ["Not started", "warn"],
  expired: ["Expired"],
  suspended: ["Suspended", "bad"],
};
const UNLISTED = "?";
let person, reload, opened;

async function change(method, path, body) {
  const answer = await ask(method, `/people/${person.id}${path}`, body);
  // The change is made, whether or not the page can be redrawn.
  await Promise.all([reload(), showChoices()]).catch(() => {});
  return answer;
}

// Keep the open dialog's lists up with the latest records.
export function follow(people) {
  if (!dialog.open) return;
  const fresh = people.find((each) => each.id === person.id);
  if (fresh) showLists((person = fresh));
  else dialog.close();
}

async function showChoices() {
  const { trackers, devices, permissions } = await ask("GET", "/choices");
  for (const [form, listed] of [[$("#attach"), trackers], [$("#grant"), devices]]) {
    const select = form.elements.entity_id;
    const options = [
      ["Choose…", ""],
      ...listed.map(({ title, entity_id }) => [`${title} (${entity_id})`, entity_id]),
      ["One that is not listed…", UNLISTED],
    ];
    select.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === select.value)));
  }
  $("#permissions").replaceChildren(...permissions.map((each) => new Option(each)));
}

function allowTyping({ elements: { typed } }, isUnlisted) {
  typed.disabled = typed.parentNode.hidden = !isUnlisted;
}
for (const form of [$("#attach"), $("#grant")]) {
  form.addEventListener("change", () => allowTyping(form, form.elements.entity_id.value === UNLISTED));
  form.addEventListener("reset", () => allowTyping(form, false));
}

function state(right) {
  if (right.state === "active" && right.obstacle) return [badge("Denied now", "bad"), aside(right.obstacle)];
  return badge(...STATES[right.state]);
}

function remover(text, path) {
  const onclick = (event) => attempt(event.target.closest("section"), async () => void (await change("DELETE", path)));
  return h("button", { className: "small danger", onclick }, text);
}

function showLists({ id, name, identifiers, device_grants, credentials, photos }) {
  $("#editing").replaceChildren(name, " ", aside(`id ${id}`));
  fill("#devices", identifiers, "None. Presence is set by hand on the dashboard.", {
    Tracker: (device) => h("code", {}, device.entity_id),
    Now: homeBadge,
    "": (device) => remover("Remove", `/identifiers/${device.id}`),
  });
  fill("#rights", device_grants, "None. Every access check is denied.", {
    Device: (right) => [h("strong", {}, right.title), h("small", {}, h("code", {}, right.entity_id)), aside(right.permission), aside(right.ask ? "Asks first" : null), aside(right.note), aside(right.warning)],
    From: (right) => when(right.starts_at ?? right.created_at),
    Until: (right) => when(right.expires_at) ?? "No end",
    State: state,
    "": (right) => remover("Revoke", `/device-grants/${right.id}`),
  });
  fill("#tokens", credentials, "None.", {
    "Used on": (token) => token.note || token.id,
    Made: (token) => when(token.created_at),
    "": (token) => remover("Revoke", `/credentials/${token.id}`),
  });
  const figure = ({ photo_id, taken_at }) => {
    const src = address(`/identity/people/${id}/photo?photo_id=${photo_id}`);
    return h("figure", {}, h("img", { src, alt: "Taken at registration" }), h("figcaption", {}, aside(when(taken_at))));
  };
  const figures = h("div", {}, photos.map(figure));
  if (figures.innerHTML !== $("#photos").innerHTML) $("#photos").replaceChildren(...figures.children);
  $("#pictures").hidden = !photos.length;
}

// The form's values, under the names that the API gives them.
function details() {
  const { person: name, nickname, note, chores, style, exempt } = $("#details").elements;
  return {
    name: name.value,
    nickname: nickname.value,
    note: note.value,
    chore_types: chores.value.split(","),
    chore_reminder_style: style.value,
    chore_exempt: exempt.checked,
  };
}

function showDetails(person) {
  const fields = $("#details").elements;
  fields.person.value = person.name;
  fields.nickname.value = person.nickname ?? "";
  fields.note.value = person.note ?? "";
  fields.chores.value = person.chore_assignments.join(", ");
  fields.style.value = person.chore_reminder_style ?? "";
  fields.exempt.checked = person.chore_exempt;
  opened = details();
}

// `reloadPeople` redraws the page behind the dialog, and resolves to everyone.
export async function edit(id, reloadPeople) {
  reload = reloadPeople;
  const [people] = await Promise.all([reload(), showChoices()]);
  person = people.find((each) => each.id === id);
  if (!person) throw new Error("That person has been deleted.");
  dialog.querySelectorAll("form").forEach((form) => form.reset());
  showDetails(person);
  showLists(person);
  dialog.showModal();
}

function showToken(token) {
  $("#issued code").textContent = token;
  $("#issued").hidden = !token;
}
dialog.addEventListener("close", () => showToken(""));

// Only what was changed here is sent, so an edit from another device stands.
onSubmit("#details", async () => {
  const changed = Object.entries(details()).filter(([name, value]) => String(value) !== String(opened[name]));
  showDetails(await change("POST", "", Object.fromEntries(changed)));
  return "Saved.";
});

const adding = (path) => async ({ typed, ...fields }, form) => {
  const { token } = await change("POST", path, typed ? { ...fields, entity_id: typed } : fields);
  form.reset();
  if (token) showToken(token);
};
onSubmit("#attach", adding("/identifiers"));
onSubmit("#issue", adding("/credentials"));
onSubmit("#grant", async (fields, form) => {
  const grant = (replace) => adding("/device-grants")({ ...fields, ask: "ask" in fields, allow_ended: false, replace }, form);
  try {
    await grant(false);
  } catch (error) {
    if (error.answer?.failure_code !== "GRANT_CONFLICT") throw error;
    if (confirm(`${error.message} Replace it?`)) await grant(true);
  }
});

function onConfirmed(selector, question, ...request) {
  $(selector).addEventListener("click", ({ target }) => {
    if (confirm(question())) attempt(target.parentNode, async () => void (await change(...request)));
  });
}
onConfirmed("#clear", () => `Delete the photos of ${person.name} for good?`, "POST", "", { clear_photo: true });
onConfirmed("#erase", () => `Delete ${person.name} for good, with their photos, visits and rights?`, "DELETE", "");
