// The light/dark switch. Loaded as a blocking script, so that the first paint has the right theme.
// The choice is a cookie: unlike localStorage, cookies are shared between ports, and by default the
// lab listens on a different port each time.

const COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600;
const { dataset } = document.documentElement;
const savedTheme = document.cookie.match(/\boddsmith_theme=(light|dark)/)?.[1];
if (savedTheme) dataset.theme = savedTheme;

addEventListener("click", ({ target }) => {
  if (target.id !== "theme") return;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
  document.cookie = `oddsmith_theme=${dataset.theme}; max-age=${COOKIE_MAX_AGE_SECONDS}; samesite=strict`;
});
