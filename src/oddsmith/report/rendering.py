"""Renders the Jinja templates into self-contained HTML pages."""

from functools import cache
from html import escape
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from oddsmith import __version__, formatting
from oddsmith.metrics import METRICS
from oddsmith.report import theme
from oddsmith.report.descriptions import format_interval
from oddsmith.report.traces import Figure


class Chart(NamedTuple):
    """A figure with its heading, as the `chart` macro draws it."""

    title: str
    caption: str
    figure: Figure
    note: str = ""  # how to read the figure
    importance: float | None = None  # of an effect, as a fraction of the largest


def render_template(name: str, /, **context: Any) -> str:
    """Render `templates/<name>`. All values are escaped, and an undefined name is an error."""
    return _create_environment().get_template(name).render(context)


def embed_in_iframe(page: str) -> str:
    """Wrap a page for a notebook, in a sandbox that isolates its styles and scripts.

    Each output of a notebook is saved whole, so a compact renderer replaces plotly.js.
    """
    page = page.replace(theme.read_plotly_script(), theme.read_asset("compact_plotly.js"))
    source = escape(page, quote=False).replace('"', "&quot;")
    return (
        f'<iframe title="Oddsmith report" sandbox="allow-scripts" srcdoc="{source}" '
        'style="width: 100%; height: 780px; border: 0; border-radius: 12px"></iframe>'
    )


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("oddsmith.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "integer": "{:,.0f}".format,
        "interval": format_interval,
        "metric": formatting.format_metric,
        "number": formatting.format_number,
        "percent": formatting.format_percent,
        "threshold": formatting.format_threshold,
    }
    environment.globals |= {"METRICS": METRICS, "theme": theme, "version": __version__}
    return environment
