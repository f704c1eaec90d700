"""Resolution of a path, a directory or a glob pattern to files."""

import glob
import os
import re
from difflib import get_close_matches
from pathlib import Path

from oddsmith.errors import InputError

STDIN = "-"


def resolve_paths(data: str | os.PathLike[str]) -> list[Path]:
    """Return the file `data`, the Parquet files in that directory, or that pattern's matches.

    Standard input has no path, so `-` gives an empty list.
    """
    name = os.fspath(data)
    if name == STDIN:
        return []
    if not name or "\n" in name:
        raise InputError(f"Expected the path of a table, not {name[:40]!r}.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)
    if path.is_dir():
        files = list(path.glob("[!._]*.parquet"))
        if not files:
            raise InputError(
                f"{name} is a directory. Name a file, or a pattern such as '{path / '*.csv'}'."
            )
    elif path.exists(follow_symlinks=False):
        return [path]
    else:
        # The pattern starts below the last existing directory, whose name may have brackets.
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
        files = [root / match for match in matches if (root / match).is_file()]
        if not files:
            siblings = [file.name for file in root.iterdir()] if root == path.parent else []
            similar = get_close_matches(path.name, siblings, n=1, cutoff=0.8)
            verb = "matches" if re.search(r"[*?]", name) else "is named"
            suggestion = f" Did you mean {similar[0]!r}?" if similar else ""
            raise InputError(f"No file {verb} {name}.{suggestion}")
    # Natural order: part-2 precedes part-10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
