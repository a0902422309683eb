// The guest's page: the shared controls, on the routes that a link's secret opens.

import { showControls } from "../http/controls.js";
import { address } from "../http/prefix.js";
import { element } from "../http/widgets.js";

// The secret stays in the fragment, so that a reload or a bookmark keeps working.
const secret = location.hash.match(/^#([a-z0-9]*)/i)?.[1].toLowerCase().slice(0, 200) ?? "";
const part = (id) => document.getElementById(id);

const LOOK_MS = 7000;
const JOB_MS = 60_000;

let controls;
let closed = false;

async function post(path, fields, patienceMs = LOOK_MS) {
  const response = await fetch(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ secret, ...fields }),
    credentials: "omit",
    signal: AbortSignal.timeout?.(patienceMs),
  });
  // A tunnel's own error page says nothing about a job.
  if (response.status >= 500) throw new Error(response.statusText);
  const body = await response.json();
  if ([401, 403].includes(response.status) || body.failure_code === "TOO_MANY_GUESSES") close(body.detail);
  return { ok: response.ok, body };
}

// A screen reader speaks each change, so what is the same is left alone.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function say(text, tone) {
  write(part("notice"), text);
  Object.assign(part("notice"), { className: `notice ${tone}`, hidden: !text });
}

function list(id, items) {
  const place = part(id).querySelector("ul") ?? part(id);
  part(id).hidden = !items.length;
  if (place.textContent !== items.map((each) => each.textContent).join("")) place.replaceChildren(...items);
}

function close(reason) {
  closed = true;
  write(document.querySelector("h1"), "Guest pass");
  controls?.stop();
  for (const id of ["doors", "note", "hours", "later"]) part(id).hidden = true;
  say(reason, "bad");
}

function show(pass) {
  const item = (text) => element("li", {}, text);
  write(document.querySelector("h1"), `Welcome, ${pass.name}`);
  say(pass.notice, pass.usable && !pass.doors.some((each) => each.has_trouble) ? "ok" : "warn");
  list("doors", pass.doors.map((each) => element("p", { className: each.has_trouble ? "notice bad" : "notice" }, each.text)));
  list("hours", pass.next_hours.map(item));
  list("later", pass.usable ? [] : pass.titles.map(item));
  write(part("note").querySelector("p"), pass.note);
  part("note").hidden = !pass.note;
}

async function load() {
  const answer = await post("/guest/pass").catch(() => null);
  if (closed) return [];
  if (!answer?.ok) {
    // The controls say that the gateway is away. What it said before may no longer be true.
    say("", "");
    list("doors", []);
    throw new Error("no pass");
  }
  show(answer.body);
  return answer.body.targets;
}

const send = async (job) => (await post("/guest/jobs", job, JOB_MS)).body;

async function read(consent) {
  const { ok, body } = await post("/guest/consent", { consent });
  if (!ok) throw new Error(body.detail);
  return body;
}

function explain({ stage }) {
  return { "provider-accepted": "Sent.", "provider-rejected": "That did not work. Please ask your host." }[stage];
}

addEventListener("hashchange", () => location.reload());

if (secret) controls = showControls(part("devices"), { load, send, consent: { read }, explain });
else close("This link is not complete. Ask your host to send it again.");
