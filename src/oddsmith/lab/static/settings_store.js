// Remembers the user's settings, so that changing the chapter, table or column resets none of them.

/** Settings that are meaningful only for the data source that they were made on. */
const SOURCE_SETTINGS = new Set(
  "column second positive points probe pen follow start steps elapsed".split(" "),
);

export class SettingsStore {
  #byChapter = new Map();
  #byChapterAndSource = new Map();
  #selectionBySource = new Map();

  save(chapter, source, { data, ...settings }) {
    const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
    const { general = [], specific = [] } = Object.groupBy(entries, ([name]) =>
      SOURCE_SETTINGS.has(name) ? "specific" : "general",
    );
    this.#byChapter.set(chapter, Object.fromEntries(general));
    this.#byChapterAndSource.set(`${chapter} ${source}`, Object.fromEntries(specific));
    const previous = this.#selectionBySource.get(source);
    const column = chapter === "decide" ? previous?.column : settings.column;
    this.#selectionBySource.set(source, { column, positive: settings.positive });
  }

  /**
   * The positive class is shared by all chapters. The plotted column is the default for a chapter
   * that has none of its own, except Decide, which trains on every column by default.
   */
  load(chapter, source) {
    const { column, positive } = this.#selectionBySource.get(source) ?? {};
    return {
      data: source,
      column: chapter === "decide" ? undefined : column,
      ...this.#byChapter.get(chapter),
      ...this.#byChapterAndSource.get(`${chapter} ${source}`),
      positive,
    };
  }
}
