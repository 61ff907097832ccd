// The banner that says that the service sends nothing.

const PAUSE_MS = 30_000;

/** It asks for no key and reports no fault: the view that is open does both. */
async function update() {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("status", { headers }).catch(() => null);
  if (response?.ok) document.getElementById("shadow-mode").hidden = !(await response.json()).shadow_mode;
}

export function watchShadowMode() {
  addEventListener("identitychange", update);
  setInterval(update, PAUSE_MS);
  update();
}
