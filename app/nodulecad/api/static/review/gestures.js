// The mouse and keys that move a viewer.

import { shortcuts } from "./view.js";

const CLICK_PX = 4;
const PAN_PX = 40;
const WINDOW_STEP = 0.04;
const WINDOW_PER_PX = 1 / 500;
export const ZOOM_STEP = 1.4;

/**
 * `tool()` says what a plain drag does: "pan", "window" or "add".
 * `onClick(point)` and `onCircle(centre, radius, finished)` get places on the screen.
 */
export function attachGestures(viewer, { tool, onClick, onCircle }, signal) {
  const { surface } = viewer;
  let drag = null;

  function pointOf(event) {
    const box = surface.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }
  const reach = (point) => Math.hypot(point.x - drag.start.x, point.y - drag.start.y);

  surface.addEventListener("contextmenu", (event) => event.preventDefault());
  surface.addEventListener("pointerdown", (event) => {
    const does = event.button === 2 || event.shiftKey ? "window" : event.button === 1 ? "pan" : tool();
    drag = { does, start: pointOf(event), last: pointOf(event), moved: false };
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", (event) => {
    const point = pointOf(event);
    if (!drag || !(drag.moved ||= reach(point) > CLICK_PX)) return;
    const [dx, dy] = [point.x - drag.last.x, point.y - drag.last.y];
    drag.last = point;
    if (drag.does === "pan") viewer.panBy(dx, dy);
    else if (drag.does === "window") viewer.windowBy(dx * WINDOW_PER_PX, dy * WINDOW_PER_PX);
    else onCircle(drag.start, reach(point), false);
  });
  surface.addEventListener("pointerup", (event) => {
    if (drag && !drag.moved && event.button === 0) onClick(drag.start);
    else if (drag?.moved && drag.does === "add") onCircle(drag.start, reach(pointOf(event)), true);
  });
  surface.addEventListener("lostpointercapture", () => (drag = null));
  surface.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      viewer.zoomBy(Math.exp(-pixels / 500), pointOf(event));
    },
    { passive: false },
  );

  // Steps are fine while a nodule is being fitted into the ring.
  const arrow = (dx, dy) => (event) => {
    const step = tool() === "add" ? PAN_PX / 4 : PAN_PX;
    if (event.shiftKey) viewer.windowBy(dx * WINDOW_STEP, dy * WINDOW_STEP);
    else viewer.panBy(-dx * step, -dy * step);
  };
  const zoom = (steps) => () => viewer.zoomBy(ZOOM_STEP ** (tool() === "add" ? steps / 2 : steps));
  shortcuts(
    {
      ArrowLeft: arrow(-1, 0),
      ArrowRight: arrow(1, 0),
      ArrowUp: arrow(0, -1),
      ArrowDown: arrow(0, 1),
      "+": zoom(1),
      "=": zoom(1),
      "-": zoom(-1),
      0: () => viewer.reset(),
      i: () => viewer.invert(),
    },
    signal,
  );
}
