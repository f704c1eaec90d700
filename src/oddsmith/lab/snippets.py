"""The equations and Python scripts that the lab displays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oddsmith.formatting import MINUS, format_fixed


class Script(NamedTuple):
    """Python source, as import lines and statement lines. `str` joins them."""

    imports: Sequence[str]
    statements: Sequence[str]

    def extend(self, imports: Sequence[str], statements: Sequence[str]) -> Script:
        return Script([*self.imports, *imports], [*self.statements, *statements])

    def __str__(self) -> str:
        return "\n".join([*self.imports, "", *self.statements])


def format_equation(
    weights: Iterable[float], names: Sequence[str], intercept: float, decimals: int
) -> str:
    """Format a linear function, as in `0.25 x + 0.50`."""
    terms = [f"{format_fixed(w, decimals)} {name}" for w, name in zip(weights, names, strict=True)]
    terms.append(format_fixed(intercept, decimals))
    return " + ".join(terms).replace(f"+ {MINUS}", f"{MINUS} ")
