// Selects the data source (lesson, real tumours or the user's table), columns and positive class.

import { Group, RadioGroup, Select } from "./controls.js";

/** `getColumnMenus(view)` returns the chapter's menus, each {name, label, value, extraOptions}. */
export function DataPicker(session, getColumnMenus, onSourceChange) {
  const { view } = session;
  const { source, tableName, columns, classes } = view.choices;
  const sources = [
    ["lesson", "Lesson"],
    ["real", "Real tumours"],
  ];
  if (tableName) sources.push(["own", tableName]);
  const sourcePicker = RadioGroup("Data", sources, source, onSourceChange);
  if (!columns) return [sourcePicker];

  // A default column depends on the other settings, so a change also pins the displayed columns.
  const menus = getColumnMenus(view);
  const displayed = Object.fromEntries(menus.map(({ name, value }) => [name, value || undefined]));
  const createHandler = (name) => (value) => {
    session.pause();
    session.update({ ...displayed, [name]: value });
  };
  const toOptions = (names) => names.map((name) => [name, name]);
  const selects = menus.map(({ name, label, value, extraOptions = [] }) =>
    Select(label, [...extraOptions, ...toOptions(columns)], value, createHandler(name)),
  );
  const onPositiveChange = createHandler("positive");
  selects.push(Select("Positive class", toOptions(classes), view.classes[1], onPositiveChange));
  return [sourcePicker, Group(selects)];
}

export function getSingleColumnMenu({ axes }) {
  return [{ name: "column", label: "Column", value: axes[0].title }];
}
