import { hasLostSession, offerSignIn } from "./complaints.js";
import { sendOnce } from "./once.js";
import { address } from "./prefix.js";

// Call the gateway's API as the signed-in browser. It rejects only if no answer came.
export async function api(method, path, body, extraHeaders = {}) {
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
  if (body !== undefined && body !== null && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await sendOnce(address(path), { method, body, headers: { ...headers, ...extraHeaders } });
  if (hasLostSession(response)) offerSignIn(document.querySelector("dialog[open]") ?? document.querySelector("main"));
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const answer = response.status === 204 ? null : await (isJson ? response.json() : response.blob());
  return { ok: response.ok, status: response.status, body: answer };
}
