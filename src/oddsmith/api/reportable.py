"""The base class of results that have warnings, a JSON form and an HTML report."""

from abc import ABC, abstractmethod
from typing import Any

from oddsmith.atomic_write import FilePath, write_atomically
from oddsmith.diagnostics import Diagnostic


class Reportable(ABC):
    """`str` gives the terminal summary, and a notebook displays the report."""

    @property
    @abstractmethod
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings as data, each with a stable `code`."""

    @abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""

    @abstractmethod
    def html(self) -> str:
        """Return the report, a self-contained HTML page."""

    @property
    def warnings(self) -> list[str]:
        """The messages of `diagnostics`."""
        return list(map(str, self.diagnostics))

    def report(self, path: FilePath) -> None:
        """Write the report to `path`."""
        html = self.html()
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(html, encoding="utf-8")

    def _repr_html_(self) -> str:
        from oddsmith.report.rendering import embed_in_iframe

        return embed_in_iframe(self.html())
