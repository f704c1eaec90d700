"""Each chapter module has a `Controls` struct, and a `build_view` that computes what it shows."""

from oddsmith.lab.chapters import boundary, decide, descent, line, score

CHAPTERS = {
    "line": line,
    "score": score,
    "descent": descent,
    "boundary": boundary,
    "decide": decide,
}
