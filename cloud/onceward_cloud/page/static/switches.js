// The shared controls, for those of one gateway's targets that can be switched.
//
// The Cloud does not know the home's grants, so a switch is shown to all who may send, and the
// gateway's receipt says whether it was allowed.

import { api } from "../http/api.js";
import { showControls } from "../http/controls.js";

const place = document.getElementById("switches");
const { gateway, capability, caller } = place?.dataset ?? {};
const path = `/v1/gateways/${gateway}`;
const choices = [{ value: true, label: "on" }, { value: false, label: "off" }];

async function read(more) {
  const { ok, status, body } = await api("GET", path + more);
  if (!ok) throw new Error(`status ${status}`);
  return body;
}

async function load() {
  const [{ capabilities, cloned_at_ms }, { targets }] = await Promise.all([read(""), read("/targets")]);
  if (cloned_at_ms || !capabilities.includes(capability)) return [];
  return targets.filter((each) => "is_on" in each.state && each.kind !== "binary_sensor").map(asTile);
}

function asTile({ target, title, current, state: { is_on: value } }) {
  const inputs = [{ argument: "value", kind: "switch", label: "power", choices, value }];
  const state = choices.find((each) => each.value === value)?.label ?? null;
  return { target, identity: target, title, connected: current, state, capabilities: [{ id: capability, takes_jobs: true, arguments: {}, inputs }] };
}

async function send(job) {
  // The job's id makes a repeat safe on every worker, which one worker's memory of a key cannot.
  const { status, body } = await api("POST", `${path}/jobs`, job, { "Idempotency-Key": "" });
  if (status === 202 || status >= 500) throw new Error("no receipt");
  return body;
}

function explain({ stage, failure_code: code }) {
  if (stage === "edge-rejected" && code === "CAPABILITY_DENIED") return `Refused. The home's owner has not allowed this for ${caller}.`;
  return stage === "edge-rejected" ? `The gateway refused: ${code}.` : null;
}

if (place) showControls(place, { load, send, explain, server: "Cloud" });
