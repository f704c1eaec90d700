// The Python script that reproduces a chapter's view, with syntax highlighting and a copy button.

import { Button } from "./controls.js";
import { h } from "./dom.js";

const TOKEN_PATTERN = /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*|\b(?:from|import|as|for|in)\b)/;
const TOKEN_CLASSES = { "#": "comment", '"': "string", "'": "string" };

export function CodeCard(code) {
  const tokens = code
    .split(TOKEN_PATTERN)
    .map((text, index) =>
      index % 2 ? h("span", { class: TOKEN_CLASSES[text[0]] ?? "keyword" }, text) : text,
    );
  async function copyCode({ target }) {
    await navigator.clipboard.writeText(code);
    target.textContent = "Copied";
  }
  return [
    h("header", {}, h("h2", {}, "The same in Python"), Button("Copy", copyCode)),
    h("pre", { tabindex: 0 }, h("code", {}, tokens)),
  ];
}
