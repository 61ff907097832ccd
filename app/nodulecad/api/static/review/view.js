// What the worklist and a study share: keeping up to date, and keyboard shortcuts. Both end with `signal`.

import { button, emptyState, h, redraw } from "./dom.js";

const BUSY_MS = 1000;
const IDLE_MS = 10_000;

/**
 * Load now, and again from time to time while the tab is visible.
 *
 * `show` gets only what has changed. Where a load fails, `banner` says that what is shown may be out of date;
 * `fail` gets an error state instead where nothing shown is worth keeping. Returns a function that loads at once.
 */
export function keepFresh({ load, show, fail, isBusy, banner, signal, idleMs = IDLE_MS }) {
  let timer, current, shown;

  async function refresh({ afresh = false } = {}) {
    clearTimeout(timer);
    current?.abort();
    const mine = (current = new AbortController());
    const cancelled = AbortSignal.any([signal, mine.signal]);
    if (afresh) shown = undefined;
    try {
      const data = await load(cancelled);
      cancelled.throwIfAborted();
      redraw(banner);
      const text = JSON.stringify(data);
      if (text !== shown) show(data);
      shown = text;
      later(isBusy(data) ? BUSY_MS : idleMs);
    } catch (error) {
      if (cancelled.aborted) return;
      const refused = error.status < 500;
      if (shown && !refused) {
        redraw(
          banner,
          h("p", { class: "banner", role: "alert" }, `${error.message}. What is shown may be out of date.`),
        );
      } else {
        shown = undefined;
        redraw(banner);
        fail(errorState(error, refresh));
      }
      if (!refused) later(IDLE_MS / 2);
    }
  }

  function later(delay) {
    timer = setTimeout(() => (document.hidden ? later(BUSY_MS) : refresh()), delay);
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  addEventListener("studieschange", () => refresh(), { signal });
  refresh();
  return refresh;
}

function errorState(error, refresh) {
  const title = { 401: "Locked", 404: "Not found" }[error.status] ?? "This could not be loaded";
  const again = button(error.status === 401 ? "Enter a key" : "Try again", () => refresh(), {
    "data-focus": "again",
  });
  return emptyState(title, h("p", { role: "alert" }, error.message), again);
}

/** Have the open view load again. */
export function announceChange() {
  dispatchEvent(new Event("studieschange"));
}

/** `actions` maps keys to functions. Keys that a control or a dialog needs are left to it. */
export function shortcuts(actions, signal) {
  function onKey(event) {
    const { key, target } = event;
    const action = actions[key.length === 1 ? key.toLowerCase() : key];
    const typing = target.matches("input:not([type=range], [type=checkbox]), select");
    const sliding = target.matches("[type=range]") && key.startsWith("Arrow");
    const modified =
      event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
    if (!action || typing || sliding || modified || event.defaultPrevented) return;
    if (!document.querySelector("dialog[open]") && action(event) !== false) event.preventDefault();
  }
  document.addEventListener("keydown", onKey, { signal });
}
