"""SQL expressions as lists of lines, so that nested ones can be indented."""

from collections.abc import Iterable, Sequence
from itertools import batched

type Lines = list[str]

_MAX_SUM_LENGTH = 50  # of one chain of additions, since parsers limit an expression's depth
_LITERALS_PER_LINE = 10


def indent_lines(lines: Lines) -> Lines:
    return [f"  {line}" for line in lines]


def wrap_lines(prefix: str, lines: Lines, suffix: str = "") -> Lines:
    """Put `prefix` before the first line, and `suffix` after the last."""
    *body, last = [prefix + lines[0], *lines[1:]]
    return [*body, last + suffix]


def build_case(branches: Lines, subject: str = "") -> Lines:
    return [f"CASE {subject}".rstrip(), *indent_lines(branches), "END"]


def build_switch(subject: str, cases: Iterable[object], results: Iterable[str]) -> Lines:
    """Return the result for the first of `cases` that equals `subject`."""
    return build_case(list(map("WHEN {} THEN {}".format, cases, results, strict=True)), subject)


def build_membership_branch(subject: str, literals: Iterable[str], result: str) -> Lines:
    rows = [", ".join(row) for row in batched(literals, _LITERALS_PER_LINE, strict=False)]
    first, *rest = [*(f"{row}," for row in rows[:-1]), rows[-1]]
    return wrap_lines(f"WHEN {subject} IN (", [first, *indent_lines(rest)], f") THEN {result}")


def build_sum(operands: Sequence[Lines]) -> Lines:
    if len(operands) > _MAX_SUM_LENGTH:
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        operands = [["(", *indent_lines(build_sum(half)), ")"] for half in halves]
    return operands[0] + [line for operand in operands[1:] for line in wrap_lines("+ ", operand)]


def build_inline_sum(operands: Iterable[str]) -> str:
    return " ".join(map(str.strip, build_sum([[operand] for operand in operands])))
