// Input and output components. They use native elements, so all are keyboard accessible.

import { h } from "./dom.js";

export const Toolbar = (...children) => h("div", { class: "card toolbar" }, children);
export const Group = (...children) => h("div", { class: "group" }, children);

export function Button(label, onclick, { primary = false, disabled = false } = {}) {
  return h("button", { type: "button", class: primary && "primary", disabled, onclick }, label);
}

export function Toggle(label, checked, onChange) {
  const onchange = ({ target }) => onChange(target.checked);
  const checkbox = h("input", { type: "checkbox", role: "switch", checked, onchange });
  return h("label", { class: "toggle" }, checkbox, label);
}

/** Each of `options` is [value, label]. */
export function RadioGroup(name, options, selectedValue, onChange) {
  const radios = options.map(([value, label]) => {
    const onchange = () => onChange(value);
    const radio = h("input", { type: "radio", name, checked: value === selectedValue, onchange });
    return h("label", {}, radio, h("span", {}, label));
  });
  return h("div", { class: "radio-group", role: "radiogroup", "aria-label": name }, radios);
}

/** Each of `options` is [value, label]. */
export function Select(label, options, selectedValue, onChange) {
  const onchange = ({ target }) => onChange(target.value);
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === selectedValue }, text),
  );
  const select = h("select", { "aria-label": label, onchange }, items);
  return h("label", { class: "menu" }, h("span", {}, label), select);
}

/** `range` is {min, max, step}. `readout` replaces the element that shows `text`. */
export function Slider(label, value, range, onChange, { text = typeset(value), readout } = {}) {
  const oninput = ({ target }) => onChange(target.valueAsNumber);
  const aria = { "aria-label": label, "aria-valuetext": text };
  return h(
    "div",
    { class: "slider" },
    h("span", {}, label),
    readout ?? h("b", {}, text),
    h("input", { type: "range", ...range, ...aria, value, oninput }),
  );
}

/** A slider over ascending `stops`. With `limits` {min, max}, any value in them can be typed. */
export function StopSlider(label, value, stops, onChange, limits) {
  const range = { min: 0, max: stops.length - 1, step: 1 };
  const index = stops.findLastIndex((stop) => stop <= value);
  const readout = limits && NumberInput(label, value, limits, onChange);
  const onIndexChange = (index) => onChange(stops[index]);
  return Slider(label, Math.max(0, index), range, onIndexChange, { text: typeset(value), readout });
}

function NumberInput(label, value, limits, onChange) {
  const onchange = ({ target }) => target.reportValidity() && onChange(target.valueAsNumber);
  const constraints = { ...limits, step: "any", required: true };
  return h("input", { type: "number", "aria-label": label, ...constraints, value, onchange });
}

/** `statistics` is {name: value} or {name: [value, caption]}. */
export function Statistics(statistics) {
  const items = Object.entries(statistics).map(([name, entry]) => {
    const [value, caption] = [entry].flat();
    const definition = h("dd", {}, h("span", {}, value), caption && h("small", {}, caption));
    return h("div", {}, h("dt", {}, name), definition);
  });
  return h("dl", { class: "stats" }, items);
}

export function Card(title, aside, ...children) {
  const caption = h("figcaption", {}, h("h2", {}, title), h("span", { class: "aside" }, aside));
  return h("figure", { class: "card" }, caption, children);
}

/** The view's notes, or the reason why no model can be fitted. */
export function Notes({ fitError, notes }) {
  const paragraphs = (fitError ? [fitError] : notes).map((note) => h("p", {}, note));
  const attributes = { id: "notes", class: fitError ? "warning" : "note", role: "status" };
  return h("div", attributes, paragraphs);
}

/** Convert a number to text with a typographic minus sign. */
export const typeset = (value) => String(value).replace("-", "−");
