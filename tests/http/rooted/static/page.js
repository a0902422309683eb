import { api } from "/static/http/api.js";

const statuses = [(await api("GET", "/v1/health")).status, (await fetch("/healthz")).status, (await fetch(location.pathname)).status];
document.querySelector("main").append(Object.assign(document.createElement("a"), { href: "/jobs", textContent: statuses.join(" ") }));
