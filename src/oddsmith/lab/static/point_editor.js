// Adds, moves and removes the user's points. A point's last element is its class code.

import { Button } from "./controls.js";
import { Handle } from "./handles.js";

export class PointEditor {
  /** `getExtraChanges()` returns the other settings to update whenever the points change. */
  constructor(session, getExtraChanges = () => ({})) {
    Object.assign(this, { session, getExtraChanges });
  }

  get points() {
    return this.session.settings.points ?? this.session.view.points;
  }

  get isFull() {
    return this.points.length >= this.session.view.maxPoints;
  }

  /** Replace the points, or restore the default ones with undefined. */
  setPoints(points, { selectedIndex = null, changes = {} } = {}) {
    this.session.selectedIndex = selectedIndex;
    return this.session.update({ ...this.getExtraChanges(), points, ...changes });
  }

  /** The new point takes the focus, so that the arrow keys move it. */
  async addPoint(point) {
    if (this.isFull) return;
    await this.setPoints([...this.points, point]);
    this.#focusPoint(this.points.length - 1);
  }

  async removePoint(index, { focusNext = false } = {}) {
    document.activeElement.blur(); // the focused handle is about to be reused for another point
    await this.setPoints(this.points.toSpliced(index, 1));
    this.#focusPoint(focusNext ? Math.min(index, this.points.length - 1) : null);
  }

  AddButton(label, createPoint) {
    return Button(label, () => this.addPoint(createPoint()), { disabled: this.isFull });
  }

  RemoveButton() {
    const { selectedIndex } = this.session;
    const disabled = selectedIndex === null;
    return Button("Remove", () => this.removePoint(selectedIndex), { disabled });
  }

  /** `movePoint(point, x, y)` returns the moved point, and `describePoint(point)` its label. */
  Handles(frame, { steps, movePoint, describePoint, tabindex }) {
    return this.session.view.points.map((point, index) =>
      Handle(frame, {
        position: point.slice(0, 2),
        getPosition: () => (this.points[index] ?? point).slice(0, 2),
        steps,
        onMove: (x, y) =>
          index in this.points &&
          this.setPoints(this.points.with(index, movePoint(point, x, y)), { selectedIndex: index }),
        onRemove: (options) => this.removePoint(index, options),
        onfocus: () => this.session.selectPoint(index),
        tabindex,
        "data-point": index,
        "aria-label": describePoint(point),
        "aria-pressed": String(index === this.session.selectedIndex),
      }),
    );
  }

  /** Focus a point's handle, or the toolbar if there is no such point. */
  #focusPoint(index) {
    const handle = document.querySelector(`[data-point="${index}"]`);
    (handle ?? document.querySelector(".toolbar button:enabled"))?.focus({ preventScroll: true });
  }
}
