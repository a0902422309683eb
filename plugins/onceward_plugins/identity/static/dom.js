// Pages are built from nodes and text, never from markup, so a name stays a name.
import { api } from "/static/http/api.js";
import { address, here } from "/static/http/prefix.js";

const PATIENCE_MS = 15_000;
const PERIOD_MS = 5000;

export const $ = (selector) => document.querySelector(selector);

export function h(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const badge = (text, tone = "") => h("span", { className: `badge ${tone}` }, text);
export const aside = (text) => text && h("small", {}, text);

export function homeBadge({ home }) {
  if (home === null) return badge("Unknown", "warn");
  return home ? badge("Home", "ok") : badge("Away");
}

export function avatar(person) {
  if (person.has_photo) {
    return h("img", { className: "avatar", alt: "", src: address(`/identity/people/${person.id}/photo`) });
  }
  return h("span", { className: "avatar", ariaHidden: "true" }, [...person.name][0].toUpperCase());
}

// The gateway writes times in the household's zone, which need not be this browser's.
export const when = (time) => time && h("time", { dateTime: time }, time.slice(0, 16).replace("T", " "));

const drawn = new WeakMap();

// `columns` maps each heading to a function that gives a row's cell. Only a change is drawn, so
// that no button is replaced under a finger.
export function fill(place, rows, empty, columns) {
  const data = JSON.stringify(rows);
  if (drawn.get($(place).firstChild) === data) return;
  const headings = Object.keys(columns);
  const cell = (row, heading, index) => {
    const node = h("td", { className: heading ? "" : "end" }, columns[heading](row));
    if (heading && index) node.dataset.label = heading;
    return node;
  };
  const table = h(
    "table",
    { className: "list" },
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, headings.map((name, index) => cell(row, name, index))))),
  );
  $(place).replaceChildren(rows.length ? table : h("p", { className: "empty" }, empty));
  drawn.set($(place).firstChild, data);
}

// Resolves to the answer, or rejects with an error that has words for people and the `answer`.
export async function ask(method, path, body) {
  const silence = new Promise((_, reject) => setTimeout(reject, PATIENCE_MS));
  const reply = await Promise.race([api(method, `/identity${path}`, body), silence]).catch(() => {
    const doubt = method === "GET" ? "" : " This may or may not be done.";
    throw new Error(`The gateway is not answering.${doubt}`);
  });
  if (reply.ok) return reply.body;
  const error = new Error(reply.body?.message ?? reply.body?.detail ?? `The answer was ${reply.status}.`);
  throw Object.assign(error, { answer: reply.body, status: reply.status });
}

// An error as text and nodes. An ended session's own words are meant for a program.
export function explain(error) {
  if (error.status !== 401) return [error.message];
  const words = $("body.panel") ? "This panel is signed out. Ask the owner to sign it in. " : "You are signed out. ";
  const href = address(`/sign-in?${new URLSearchParams({ next: here() })}`);
  return [words, h("a", { className: "button back", href }, "Sign in")];
}

// An open dialog covers the page's notice, so it has one of its own.
export function showTrouble(...words) {
  const said = h("p", {}, words);
  for (const notice of document.querySelectorAll("#trouble, #editor-trouble")) {
    if (said.textContent !== notice.textContent) notice.replaceChildren(...said.cloneNode(true).childNodes);
    notice.hidden = !words.length;
  }
}

// `refresh` must not reject.
export async function poll(refresh) {
  await refresh();
  setTimeout(poll, PERIOD_MS, refresh);
}

// A panel's name goes with it from page to page.
export const panelPage = (name) => address(`/identity/${name}.html${location.search}`);

// Run one action at a time, and say in `place` how it went.
export async function attempt(place, action) {
  if (place.ariaBusy === "true") return;
  document.querySelectorAll("[data-complaint]").forEach((notice) => notice.remove());
  place.ariaBusy = "true";
  const [tone, text] = await action().then(
    (news) => ["ok", news],
    (error) => ["bad", explain(error)],
  );
  place.ariaBusy = "false";
  if (!text) return;
  const notice = h("p", { className: `notice ${tone}`, role: tone === "ok" ? "status" : "alert" }, text);
  notice.dataset.complaint = "";
  place.append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

export function onSubmit(selector, action, place = $(selector)) {
  const form = $(selector);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(place, () => action(Object.fromEntries(new FormData(form)), form));
  });
}
