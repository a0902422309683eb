// One tap, one action. A change that is sent again keeps its key, so the server does it once.

const DOUBLE_TAP_MS = 1000;
const recent = new Map();

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Like `fetch`. The same request is a repeat until it is answered, and for a moment after that
// unless another has come between. After that it is meant, and gets a new key.
export async function sendOnce(url, { method, body, headers }) {
  if (method === "GET" || body instanceof Blob) return fetch(url, { method, body, headers });
  const request = `${method} ${url} ${body}`;
  for (const [other, { answeredAt }] of recent) {
    if (answeredAt && (other !== request || Date.now() - answeredAt > DOUBLE_TAP_MS)) recent.delete(other);
  }
  if (!recent.has(request)) recent.set(request, { key: newKey(), sentAt: Date.now() });
  const action = recent.get(request);
  // A form brings its page's key, which holds however slowly the next page comes.
  const own = { "Idempotency-Key": body?.get?.("idempotency-key") ?? action.key };
  if (action.wasLost && !action.answeredAt) own["X-Onceward-Resent-After"] = Math.ceil((Date.now() - action.sentAt) / 1000);
  action.wasLost = false;
  try {
    const response = await fetch(url, { method, body, headers: { ...own, ...headers } });
    // A proxy answers so when the gateway does not.
    if ([502, 504].includes(response.status)) action.wasLost = true;
    else action.answeredAt ??= Date.now();
    return response;
  } catch (error) {
    action.wasLost = true;
    throw error;
  }
}
