// Calls to the service. The key is kept for this tab only, and never appears in an address.

import { askForKey } from "./dialogs.js";
import { h } from "./dom.js";

// The latest prompt for a key, and the latest that the user has answered or dismissed.
let latestPrompt = null;
let closedPrompt = null;

class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Resolves to a successful response. Asks for a key, and tries again, where the service wants one. */
export async function call(method, path, { query = {}, body, type, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  const url = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  for (;;) {
    const [key, promptBefore] = [sessionStorage.getItem("key"), closedPrompt];
    const headers = { ...(key && { Authorization: `Bearer ${key}` }), ...(type && { "Content-Type": type }) };
    const response = await fetch(url, { method, headers, body, signal }).catch((error) => {
      throw error.name === "AbortError" ? error : new ApiError("The service cannot be reached");
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    signal?.throwIfAborted();
    const reason = whyAnotherKey(response.status, problem, key);
    if (!reason || !(await obtainKey(promptBefore, reason))) {
      const refusal = response.status === 401 ? "An API key is needed" : "Your key does not allow this";
      const detail = reason ? refusal : problem.detail;
      throw new ApiError(detail ?? `The service has a fault (status ${response.status})`, response.status);
    }
  }
}

function whyAnotherKey(status, problem, key) {
  if (status === 401) return key ? "That key was not accepted." : "Enter a key from your administrator.";
  const role = status === 403 && problem.detail?.match(/the (review or )?write role/)?.[0];
  return role && `Your key does not allow this. Enter one with ${role}.`;
}

/** Calls that were sent before a prompt closed share its outcome, however late they are refused. */
function obtainKey(promptBefore, reason) {
  if (latestPrompt === promptBefore) {
    latestPrompt = askForKnownKey(reason).then((key) => {
      closedPrompt = latestPrompt;
      if (key) sessionStorage.setItem("key", key);
      dispatchEvent(new Event("identitychange"));
      return Boolean(key);
    });
  }
  return latestPrompt;
}

/** A key is tried before it is kept, so that a mistyped one does not replace one that works. */
async function askForKnownKey(reason) {
  const key = await askForKey(reason);
  if (!key) return null;
  const headers = { Authorization: `Bearer ${key}` };
  const response = await fetch("failures?stage=misfiled&limit=1", { headers }).catch(() => null);
  if (!response) return askForKnownKey("The service cannot be reached, so the key could not be checked.");
  return response.status === 401 ? askForKnownKey("That key was not accepted.") : key;
}

export async function getJson(path, query, signal) {
  return (await call("GET", path, { query, signal })).json();
}

/** An address for a picture, since an image element cannot send the key. It lasts until `signal` aborts. */
export async function pictureUrl(path, query, signal) {
  const response = await call("GET", path, { query, signal });
  const url = URL.createObjectURL(await response.blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

export const imagePath = (studyUid, imageUid) => `studies/${studyUid}/images/${imageUid}/picture`;

export async function download(method, path, query, name) {
  const url = URL.createObjectURL(await (await call(method, path, { query })).blob());
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
