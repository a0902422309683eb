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
let person, reload;

async function change(method, path, body) {
  const answer = await ask(method, `/people/${person.id}${path}`, body);
  const fresh = (await reload()).find((each) => each.id === person.id);
  if (fresh) showLists((person = fresh));
  else dialog.close();
  return answer;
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
    Device: (right) => [h("code", {}, right.entity_id), aside(right.permission), aside(right.ask ? "Asks first" : null), aside(right.note), aside(right.warning)],
    From: (right) => when(right.starts_at ?? right.created_at),
    Until: (right) => when(right.expires_at) ?? "No end",
    State: (right) => badge(...STATES[right.state]),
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
  $("#photos").replaceChildren(...photos.map(figure));
  $("#pictures").hidden = !photos.length;
}

// `reloadPeople` redraws the page behind the dialog, and resolves to everyone.
export function edit(chosen, reloadPeople) {
  [person, reload] = [chosen, reloadPeople];
  dialog.querySelectorAll("form").forEach((form) => form.reset());
  dialog.querySelectorAll("[data-complaint]").forEach((notice) => notice.remove());
  const fields = $("#details").elements;
  fields.person.value = person.name;
  fields.nickname.value = person.nickname ?? "";
  fields.note.value = person.note ?? "";
  fields.chores.value = person.chore_assignments.join(", ");
  fields.style.value = person.chore_reminder_style ?? "";
  fields.exempt.checked = person.chore_exempt;
  showLists(person);
  dialog.showModal();
}

function showToken(token) {
  $("#issued code").textContent = token;
  $("#issued").hidden = !token;
}
dialog.addEventListener("close", () => showToken(""));

onSubmit("#details", async ({ person: name, nickname, note, chores, style, exempt }) => {
  await change("POST", "", { name, nickname, note, chore_reminder_style: style, chore_exempt: Boolean(exempt) });
  await change("POST", "/chore-assignments", { chore_types: chores.split(",") });
  return "Saved.";
});

const adding = (path) => async (fields, form) => {
  const { token } = await change("POST", path, fields);
  form.reset();
  if (token) showToken(token);
};
onSubmit("#attach", adding("/identifiers"));
onSubmit("#grant", (fields, form) => adding("/device-grants")({ ...fields, ask: "ask" in fields }, form));
onSubmit("#issue", adding("/credentials"));

function onConfirmed(selector, question, ...request) {
  $(selector).addEventListener("click", ({ target }) => {
    if (confirm(question())) attempt(target.parentNode, async () => void (await change(...request)));
  });
}
onConfirmed("#clear", () => `Delete the photos of ${person.name} for good?`, "POST", "", { clear_photo: true });
onConfirmed("#erase", () => `Delete ${person.name} for good, with their photos, visits and rights?`, "DELETE", "");
