// Who is home. When the gateway falls silent, the panel says so and shows nobody as home or away.
import { $, aside, ask, attempt, avatar, explain, h, homeBadge, panelPage, poll, showTrouble } from "./dom.js";

let people = [];

function tile(person) {
  const node = h("article", { className: "tile" });
  const toggle = (text, home) => {
    const onclick = () =>
      attempt(node, async () => {
        await ask("POST", "/presence/manual", { person_id: person.id, home });
        await refresh();
      });
    return h("button", { className: "big", ariaPressed: String(person.home === home), onclick }, text);
  };
  const room = person.home && aside(person.room?.replaceAll("_", " "));
  const words = h("div", {}, h("h2", {}, person.speak_name), homeBadge(person), " ", room);
  node.append(h("div", { className: "person" }, avatar(person), words));
  if (!person.has_device) node.append(h("div", { className: "row" }, toggle("Home", true), toggle("Away", false)));
  return node;
}

// Only a change is drawn, so photos are not fetched again and no button moves under a finger.
function show(latest, trouble) {
  if (JSON.stringify(latest) !== JSON.stringify(people)) $("#people").replaceChildren(...latest.map(tile));
  people = latest;
  showTrouble(...trouble);
  $("#nobody").hidden = Boolean(trouble.length || people.length);
}

function showWeather({ temperature, condition, location }) {
  const degrees = typeof temperature === "number" ? `${Math.round(temperature)}°` : temperature;
  const text = [degrees, condition, location].filter(Boolean).join(" · ");
  Object.assign($("#weather"), { textContent: text, hidden: !text });
}

async function refresh() {
  const complaints = document.querySelectorAll(".tile [data-complaint]");
  try {
    const [presence, weather] = await Promise.all([ask("GET", "/presence"), ask("GET", "/weather")]);
    show(presence.people, presence.ha_unreachable ? ["Home Assistant cannot be reached."] : []);
    showWeather(weather);
    complaints.forEach((notice) => notice.remove());
  } catch (error) {
    const stillShown = error.status === 401 ? [] : people;
    show(stillShown.map((person) => ({ ...person, home: null })), explain(error));
    showWeather({});
  }
}

$("#onward").href = panelPage("register");
poll(refresh);
