// The Devices page: the shared controls, on the API that any caller has.

import { api } from "../http/api.js";
import { showControls } from "../http/controls.js";

const PATIENCE_MS = 60_000;

async function load() {
  const { ok, status, body } = await api("GET", "/v1/me/targets");
  if (status === 401) location.reload(); // That leads to the sign-in page.
  if (!ok) throw new Error(`status ${status}`);
  return body.targets;
}

async function send(job) {
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, {}));
  const { ok, body } = await Promise.race([api("POST", "/v1/jobs", job), late]);
  // A proxy's own error page says nothing about the job, and neither does a fault in the gateway.
  if (!ok && (body?.failure_code ?? "PLUGIN_FAILED") === "PLUGIN_FAILED") throw new Error("no receipt");
  return body;
}

async function read(id, waitS) {
  const { ok, body } = await api("GET", `/v1/consents/${id}?wait_s=${waitS}`);
  if (!ok) throw new Error(body?.detail);
  return body;
}

async function decide(id, allow) {
  const { ok, body } = await api("POST", `/v1/consents/${id}/decision`, { allow });
  if (!ok) throw new Error(body?.detail);
}

const place = document.getElementById("devices");
const consent = { read, decide: "decides" in place.dataset ? decide : null };
showControls(place, { load, send, consent, empty: place.dataset.empty });
