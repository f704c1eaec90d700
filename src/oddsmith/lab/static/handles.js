// Drag handles: transparent buttons over a plot's markers, moved by pointer or by arrow keys.

import { h } from "./dom.js";
import { clamp } from "./plot.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const DRAG_THRESHOLD_PIXELS = 4;
const SHIFT_MULTIPLIER = 10;
let draggedHandle = null;
let pointerDownEvent = null; // null once the pointer has passed the drag threshold

/** Round `value` to the nearest multiple of `step` within an axis's range. */
export function snapToGrid(value, { low, high }, step) {
  const multiple = clamp(Math.round(value / step), Math.ceil(low / step), Math.floor(high / step));
  return Number((multiple * step).toFixed(3));
}

/** `getPosition()` returns the latest [x, y], which may be newer than the rendered `position`. */
export function Handle(frame, { position, getPosition, steps, onMove, onRemove, ...attributes }) {
  const moveTo = (x, y) =>
    onMove(snapToGrid(x, frame.xAxis, steps[0]), snapToGrid(y, frame.yAxis, steps[1]));
  const [x, y] = frame.clampPoint(...position);
  return h("button", {
    type: "button",
    class: "handle",
    style: `left: ${frame.scaleX(x)}px; top: ${frame.scaleY(y)}px`,
    "aria-describedby": "keys",
    ...attributes,
    onpointerdown(event) {
      if (event.button !== 0 || event.ctrlKey) return; // a context-menu click starts no drag
      event.target.setPointerCapture(event.pointerId);
      event.target.focus();
      draggedHandle = event.target;
      pointerDownEvent = event;
    },
    onlostpointercapture: () => (draggedHandle = null),
    onpointermove(event) {
      if (!event.target.hasPointerCapture(event.pointerId)) return;
      const origin = pointerDownEvent;
      const distance = origin ? Math.hypot(event.x - origin.x, event.y - origin.y) : Infinity;
      if (distance < DRAG_THRESHOLD_PIXELS) return;
      pointerDownEvent = null;
      moveTo(...frame.locatePointer(event));
    },
    oncontextmenu(event) {
      event.preventDefault();
      // Ignore a long press or a right click during a drag: the next point would inherit the drag.
      if (event.pointerType !== "touch" && event.target !== draggedHandle) onRemove?.();
    },
    onkeydown(event) {
      if (event.key in DIRECTIONS) {
        const multiplier = event.shiftKey ? SHIFT_MULTIPLIER : 1;
        const getOffset = (axis) => multiplier * steps[axis] * DIRECTIONS[event.key][axis];
        moveTo(...getPosition().map((value, axis) => value + getOffset(axis)));
      } else if (onRemove && ["Delete", "Backspace"].includes(event.key)) {
        onRemove({ focusNext: true });
      } else return;
      event.preventDefault();
    },
  });
}
