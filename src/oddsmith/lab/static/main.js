// The entry point: routes the URL fragment to a chapter, and renders the chapter's session.

import * as boundary from "./chapters/boundary.js";
import * as decide from "./chapters/decide.js";
import * as descent from "./chapters/descent.js";
import * as line from "./chapters/line.js";
import * as score from "./chapters/score.js";
import { CodeCard } from "./code_card.js";
import { Button } from "./controls.js";
import { DataPicker } from "./data_picker.js";
import { h, render } from "./dom.js";
import { Session } from "./session.js";
import { SettingsStore } from "./settings_store.js";
import { formatFragment, parseFragment } from "./url_fragment.js";

const CHAPTERS = { line, score, descent, boundary, decide };
const HISTORY_DEBOUNCE_MS = 100; // browsers rate-limit history.replaceState
const stage = document.querySelector("#stage");
const store = new SettingsStore();
let session;
let historyTimer;
let currentFragment;

function handleNavigation() {
  clearTimeout(historyTimer);
  currentFragment = location.hash;
  const { chapter: requested, settings } = parseFragment(location.hash);
  const chapter = Object.hasOwn(CHAPTERS, requested) ? requested : "line";
  const previous = session;
  session = new Session(chapter, settings, renderSession);
  previous?.pause();
  if (previous?.chapter === chapter) session.view = previous.view;
  else showChapter(chapter);
  if (previous && document.activeElement.matches("main a, body")) {
    document.querySelector(`[data-chapter=${chapter}] h1`).focus({ preventScroll: true });
  }
  if (stage.getBoundingClientRect().top < 0) scrollTo({ top: 0 });
  session.update({});
}

function showChapter(chapter) {
  for (const element of document.querySelectorAll("[data-chapter]")) {
    element.hidden = element.dataset.chapter !== chapter;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.to === chapter ? "page" : null;
  }
  const title = document.querySelector("nav [aria-current] span").textContent;
  document.title = `${title} · Oddsmith lab`;
  render(stage, []);
  stage.className = `stack ${chapter}`;
  stage.ariaBusy = true;
}

function renderSession(changedSession) {
  if (changedSession !== session) return;
  const { chapter, view, error, isPlaying } = session;
  const { Stage, getColumnMenus } = CHAPTERS[chapter];
  const picker = view ? DataPicker(session, getColumnMenus, selectSource) : [];
  render(document.querySelector("#picker"), picker);
  render(stage, error ? [ErrorMessage(error)] : Stage(session));
  stage.ariaBusy = isPlaying;
  const { dataNotes, code } = error ? {} : view;
  render(document.querySelector("#data-notes"), [dataNotes?.join(" ")]);
  render(document.querySelector("#code"), code ? CodeCard(code) : []);
  if (!error && session.isCurrent) store.save(chapter, view.choices.source, session.settings);
  for (const link of document.querySelectorAll("[data-to]")) {
    link.href = formatFragment(link.dataset.to, store.load(link.dataset.to, view?.choices.source));
  }
  clearTimeout(historyTimer);
  historyTimer = setTimeout(saveFragment, HISTORY_DEBOUNCE_MS);
}

function ErrorMessage({ message, isRetryable }) {
  // Default settings select the user's table if there is one, so only other sources are named.
  const { data } = session.settings;
  const defaults = { data: ["lesson", "real"].includes(data) ? data : undefined };
  const action = isRetryable
    ? Button("Try again", () => session.update({}))
    : Button("Start again", () => session.replace(defaults));
  return h("p", { class: "warning", role: "alert" }, message, " ", action);
}

function saveFragment() {
  if (location.hash !== currentFragment) return; // a hashchange event is pending
  history.replaceState(null, "", formatFragment(session.chapter, session.settings));
  currentFragment = location.hash;
}

function selectSource(source) {
  saveFragment();
  location.hash = formatFragment(session.chapter, store.load(session.chapter, source));
}

// Flush the debounced update, so that the history entry being left has the latest settings.
addEventListener("click", ({ target }) => target.closest("a") && saveFragment());
addEventListener("hashchange", handleNavigation);
addEventListener("resize", () => session.view && renderSession(session));
handleNavigation();
