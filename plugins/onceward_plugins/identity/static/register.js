// Registration at a wall panel. A missing or failing camera means no photo, and nothing more.
import { $, aside, ask, explain, h, panelPage } from "./dom.js";

const IDLE_MS = 120_000;
const WELCOME_MS = 5000;
const form = $("#register");
const video = $("video");
const device_id = new URLSearchParams(location.search).get("device_id") ?? "panel";
let leaving, photo;

async function takePhoto() {
  if (!video.videoWidth) return null;
  const scale = Math.min(1, 640 / video.videoWidth);
  const canvas = h("canvas", { width: video.videoWidth * scale, height: video.videoHeight * scale });
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  const image = await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.85));
  return (await ask("POST", "/register/photo", image)).photo_id;
}

// While there is a question or a welcome the form is away, so a second tap cannot send it again.
function say(tone, words, choices = []) {
  Object.assign($("#outcome"), { className: `notice ${tone}`, hidden: !words.length }).replaceChildren(...words);
  $("#candidates").replaceChildren(...choices);
  $("#candidates").hidden = !choices.length;
  form.hidden = Boolean(choices.length);
  if (words.length) scrollTo(0, 0);
}

// The second tap of a double tap lands on a choice that nobody has read yet.
const choice = (action, ...words) =>
  h("button", { className: "big", onclick: (event) => event.detail < 2 && action() }, ...words);

async function busyWith(action) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  await action().catch((error) => say("bad", explain(error)));
  form.ariaBusy = "false";
}

// A try that got no answer keeps its photo, so the next is the same request and is done once.
async function send(path, request) {
  photo ??= { photo_id: await takePhoto().catch(() => null) };
  const { message } = await ask("POST", path, { ...request, ...photo, device_id });
  photo = null;
  form.reset();
  say("ok", [message], [choice(() => say("", []), "Add someone else")]);
  leaveAfter(WELCOME_MS);
}

function question(name, person, candidates) {
  const which = candidates.length > 1 ? "Which phone or tag is yours?" : "Is this your phone or tag?";
  if (!person) return `${which} It will stand for ${name}.`;
  const known = `${person.name} is already registered. Go on only if that is you`;
  if (!candidates.length) return `${known}${video.videoWidth ? ": it replaces their photo" : ""}.`;
  return `${known}: it adds a device${video.videoWidth ? " and a photo" : ""} to them. ${which}`;
}

async function askFirst(request) {
  const { person, candidates } = await ask("GET", `/register/preview?${new URLSearchParams(request)}`);
  if (!person && request.no_device) return send("/register", request);
  const yes = (more, ...words) => choice(() => busyWith(() => send("/register", { ...request, ...more })), ...words);
  const choices = candidates.map(({ entity_id, friendly_name }) => yes({ entity_id }, friendly_name, aside(entity_id)));
  if (request.no_device) choices.push(yes({}, `I am ${person.name}`));
  say("warn", [question(request.name, person, candidates)], [...choices, choice(() => say("", []), "No, go back")]);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  busyWith(() => askFirst({ name: form.person.value, no_device: form.no_device.checked }));
});
$("#guest").addEventListener("click", () => busyWith(() => send("/register/guest", {})));
form.addEventListener("input", () => {
  photo = null;
  say("", []);
});

// Nothing typed or offered is left for the next passer-by, and the camera goes off.
function leaveAfter(delayMs) {
  clearTimeout(leaving);
  leaving = setTimeout(leave, delayMs);
}

// Without the gateway, the panel would be stranded on the browser's error page.
async function leave() {
  form.reset();
  photo = null;
  try {
    await ask("GET", "/weather");
    location.assign(panelPage("dashboard"));
  } catch (error) {
    say("bad", explain(error));
    leaveAfter(IDLE_MS);
  }
}
for (const type of ["click", "input"]) addEventListener(type, (event) => event.detail > 1 || leaveAfter(IDLE_MS));
leaveAfter(IDLE_MS);
$("#back").href = panelPage("dashboard");

navigator.mediaDevices?.getUserMedia({ video: { facingMode: "user" } }).then(
  (stream) => {
    video.srcObject = stream;
    $("#camera").hidden = false;
  },
  () => {},
);
