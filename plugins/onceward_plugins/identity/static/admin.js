// The owner's page: People, Prune, History and Access log.
import { $, aside, ask, attempt, avatar, badge, explain, fill, h, homeBadge, onSubmit, poll, showTrouble, when } from "./dom.js";
import { edit, follow } from "./editor.js";

const SHOWN = 200;
let listedAt;
const headcount = (number) => (number === 1 ? "1 person" : `${number} people`);

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return minutes ? `${minutes} min` : "under 1 min";
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

function noteCut(place, rows, advice) {
  if (rows.length === SHOWN && !$(`${place} > small`)) $(place).append(aside(`These are the latest ${SHOWN}. ${advice}`));
}

async function loadPeople() {
  const { people } = await ask("GET", "/people");
  const open = (id) => () => attempt($("[data-tab=people]"), () => edit(id, loadPeople));
  const rows = people.map((person) => ({ ...person, last_visit_at: person.home ? null : person.last_visit_at }));
  fill("#everyone", rows, "Nobody is registered yet.", {
    Name: (person) => h("button", { className: "person", onclick: open(person.id) }, avatar(person), person.name),
    Nickname: (person) => person.nickname,
    Devices: (person) => person.identifiers.length,
    Rights: (person) => person.device_grants.filter((right) => right.state !== "expired").length,
    Visits: (person) => person.visit_count,
    Now: homeBadge,
    "Last seen": (person) => (person.home ? "Now" : (when(person.last_visit_at) ?? "Never")),
  });
  follow(people);
  return people;
}

function departure(visit) {
  if (!visit.close_reason) return visit.home ? badge("Not yet", "ok") : [homeBadge(visit), aside(["last seen ", when(visit.last_seen_at)])];
  if (visit.close_reason === "timed_out") return [when(visit.departed_at), aside("departure never observed")];
  return [when(visit.departed_at), aside(visit.departure_is_estimated && "or later, during an outage")];
}

async function loadHistory() {
  const { person_id: choice, since } = $("#window").elements;
  const { people } = await ask("GET", "/people");
  const options = people.map(({ id, name }) => new Option(name, id, false, String(id) === choice.value));
  choice.replaceChildren(choice.options[0], ...options);
  const byId = new Map(people.map((person) => [String(person.id), person]));
  const chosen = choice.value;
  const query = new URLSearchParams({ since: since.value, limit: SHOWN });
  const [{ visits }, { pairs }] = await Promise.all([
    ask("GET", `${chosen && `/people/${chosen}`}/visits?${query}`),
    ask("GET", `/co-presence?${query}&person_id=${chosen}`),
  ]);
  const rows = visits.map((visit) => ({ ...visit, home: byId.get(String(visit.person_id))?.home ?? null }));
  fill("#visits", rows, "No visits in this period.", {
    Who: (visit) => h("strong", {}, visit.name),
    Arrived: (visit) => when(visit.arrived_at),
    Left: departure,
    Stayed: (visit) => duration(visit.duration_seconds),
  });
  noteCut("#visits", visits, "Choose a person to see further back.");
  fill("#together", pairs, "Nobody was home together in this period.", {
    Who: (pair) => h("strong", {}, pair.people.map((person) => person.name).join(" and ")),
    Together: (pair) => duration(pair.seconds),
  });
}

async function loadChecks() {
  const { events } = await ask("GET", `/device-access/events?limit=${SHOWN}`);
  fill("#checks", events, "Nothing has asked for access yet.", {
    When: (check) => when(check.created_at),
    Who: (check) => check.name ?? (check.person_id ? "A deleted person" : "Nobody known"),
    Device: (check) => [h("code", {}, check.entity_id), aside(check.permission)],
    Answer: (check) =>
      check.allowed ? badge("Allowed", "ok") : [badge("Denied", "bad"), aside(check.reason.replaceAll("_", " "))],
    "Asked by": (check) => [check.asked_by, aside(check.via)],
  });
  noteCut("#checks", events, "The API gives more.");
}

// Ticks belong to the date and the moment that they were made for.
function dropTicks() {
  $("#stale").replaceChildren();
  $("#delete").hidden = true;
}
$("#select").addEventListener("input", dropTicks);

onSubmit("#select", async (fields) => {
  dropTicks();
  const { candidates, generated_at } = await ask("GET", `/prune/candidates?${new URLSearchParams(fields)}`);
  if (fields.last_visit_before !== $("#select").elements.last_visit_before.value) return;
  listedAt = generated_at;
  const box = ({ id, currently_home }) =>
    h("input", { type: "checkbox", value: id, checked: !currently_home, disabled: currently_home });
  fill("#stale", candidates, "Everyone has visited since then.", {
    Name: (person) => h("label", { className: "check" }, box(person), person.name),
    "Last visit": (person) => [
      when(person.last_visit_at),
      aside(person.last_visit_is_estimated && "registered then, never seen"),
      aside(person.currently_home && "at home now"),
    ],
    Visits: (person) => person.visit_count,
  });
  $("#delete").hidden = false;
  $("#delete > button").hidden = !candidates.length;
});

onSubmit(
  "#delete",
  async (_, form) => {
    const ticked = [...form.querySelectorAll(":checked")];
    if (!ticked.length) throw new Error("Nobody is ticked.");
    const names = ticked.map((box) => box.labels[0].textContent).join(", ");
    if (!confirm(`Delete ${headcount(ticked.length)} for good, with their photos, visits and rights?\n\n${names}`)) return;
    const request = { person_ids: ticked.map((box) => Number(box.value)), unless_seen_since: listedAt };
    const { deleted } = await ask("POST", "/people/prune", request).finally(dropTicks);
    return `Deleted ${headcount(deleted.length)}.`;
  },
  $("[data-tab=prune]"),
);

onSubmit("#window", loadHistory);

const loaders = { people: loadPeople, prune: async () => {}, history: loadHistory, access: loadChecks };
const openTab = () => (Object.hasOwn(loaders, location.hash.slice(1)) ? location.hash.slice(1) : "people");

const refresh = () =>
  loaders[openTab()]().then(
    () => showTrouble(),
    (error) => showTrouble("This may be out of date. ", ...explain(error)),
  );

function showTab() {
  const tab = openTab();
  document.querySelectorAll("[data-tab]").forEach((section) => (section.hidden = section.dataset.tab !== tab));
  document.querySelectorAll("nav.tabs a").forEach((link) => (link.ariaCurrent = link.hash === `#${tab}` ? "page" : null));
  document.querySelectorAll("[data-complaint]").forEach((notice) => notice.remove());
  dropTicks();
}
addEventListener("hashchange", () => {
  showTab();
  refresh();
});
showTab();
// History may span years, so it is read when asked for and not every few seconds.
if (openTab() === "history") refresh();
poll(() => openTab() === "history" || refresh());
