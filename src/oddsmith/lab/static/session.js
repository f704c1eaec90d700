// A chapter's settings and the server's view of them. At most one request is in flight, and the
// next one sends the latest settings, so a fast drag builds no queue.

const CONNECTION_ERROR = "The lab is not answering. If it has stopped, start it with: oddsmith lab";

export class Session {
  /** The controls that differ from the chapter's defaults. */
  settings;
  /** The last successful response. */
  view;
  /** {message, isRetryable} if the last request failed. */
  error;
  /** The index of the selected point, or null. */
  selectedIndex = null;
  #requestedSettings;
  #synchronization;
  #playbackToken;

  constructor(chapter, settings, onChange) {
    Object.assign(this, { chapter, settings, onChange });
  }

  /** The value of every control, including changes that the server has not yet seen. */
  get controls() {
    const entries = Object.entries(this.settings).filter(([, value]) => value !== undefined);
    return { ...this.view?.controls, ...Object.fromEntries(entries) };
  }

  get isPlaying() {
    return Boolean(this.#playbackToken);
  }

  /** Whether the last request was for the current settings. */
  get isCurrent() {
    return this.#requestedSettings === this.settings;
  }

  /** Change some settings; undefined restores a default. Resolves once the result is rendered. */
  update(changes) {
    return this.replace({ ...this.settings, ...changes });
  }

  replace(settings) {
    this.settings = settings;
    return (this.#synchronization ??= this.#synchronize());
  }

  selectPoint(index) {
    this.selectedIndex = index;
    this.onChange(this);
  }

  /** Apply each of `frames` as an update, at least `intervalMs` apart. */
  async play(frames, intervalMs) {
    const token = (this.#playbackToken = Symbol());
    for (const changes of frames) {
      const delay = new Promise((resolve) => setTimeout(resolve, intervalMs));
      await Promise.all([this.update(changes), delay]);
      if (this.#playbackToken !== token) return;
      if (this.error) break;
    }
    this.pause();
  }

  pause() {
    if (!this.isPlaying) return;
    this.#playbackToken = null;
    this.onChange(this);
  }

  async #synchronize() {
    do {
      this.#requestedSettings = this.settings;
      await this.#fetchView();
      this.onChange(this);
    } while (!this.isCurrent);
    this.#synchronization = null;
  }

  async #fetchView() {
    try {
      const body = JSON.stringify(this.settings);
      const response = await fetch(`api/${this.chapter}`, { method: "POST", body });
      if (response.ok) this.view = await response.json();
      this.error = response.ok ? null : { message: await response.text(), isRetryable: false };
    } catch {
      this.error = { message: CONNECTION_ERROR, isRetryable: true };
    }
  }
}
