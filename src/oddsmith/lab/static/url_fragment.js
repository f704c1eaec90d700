// Encodes a chapter and its settings in the URL: #line?method=descent&points=[[0,0],[5,1]]

export function parseFragment(fragment) {
  const [chapter, query] = fragment.slice(1).split("?");
  const entries = [...new URLSearchParams(query)].map(([name, text]) => [name, decodeValue(text)]);
  return { chapter, settings: Object.fromEntries(entries) };
}

export function formatFragment(chapter, settings) {
  const pairs = Object.entries(settings)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${encodeValue(value)}`);
  return `#${chapter}${pairs.length ? "?" : ""}${pairs.join("&")}`;
}

/** Encode as JSON, but omit a string's quotes unless it would then parse as another type. */
function encodeValue(value) {
  const isBare = typeof value === "string" && decodeValue(value) === value;
  const text = isBare ? value : JSON.stringify(value);
  return encodeURIComponent(text).replace(/%5B|%5D|%2C/g, decodeURIComponent);
}

function decodeValue(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
