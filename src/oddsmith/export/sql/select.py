"""A chain of nested SELECT statements."""

import re
from collections.abc import Iterable
from itertools import count

from oddsmith.errors import InputError, Parameter
from oddsmith.export.sql.dialects import Dialect
from oddsmith.export.sql.syntax import Lines, indent_lines, wrap_lines

type SelectList = dict[str, Lines]  # expressions by their quoted names

_TABLE_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'


class SelectChain:
    """Each stage selects from the one before it, and passes on the names in `carried`."""

    def __init__(self, table: str, dialect: Dialect, reserved_names: Iterable[str]) -> None:
        self.dialect = dialect
        self.carried: list[str] = []
        self._source = [f"{_quote_table(table, dialect)} AS t"]
        self._reserved_names = set(map(str.casefold, reserved_names))

    def create_alias(self, prefix: str) -> str:
        """Return a name that no input column and no other alias has."""
        candidates = (f"{prefix}_{number}" for number in count(1))
        alias = next(name for name in candidates if name not in self._reserved_names)
        self._reserved_names.add(alias)
        return alias

    def add_stage(self, alias: str, select_list: SelectList, inherited: Iterable[str] = ()) -> None:
        """Nest the query one level deeper. The names in `inherited` pass only this stage."""
        passed = {name: [name] for name in (*self.carried, *inherited)}
        query = self.build_select(passed | select_list or {"one": ["1"]})
        self._source = [
            "(",
            *indent_lines([*query, *self.dialect.optimization_fence]),
            f") AS {alias}",
        ]

    def build_select(self, select_list: SelectList) -> Lines:
        if len(select_list) > self.dialect.max_column_count:
            raise InputError(
                t"This model needs a query of {len(select_list):,} columns, and "
                t"{self.dialect.name} allows {self.dialect.max_column_count:,}. Use "
                t"{Parameter('dialect', 'duckdb')}, or fit fewer columns with "
                t"{Parameter('features')}."
            )
        lines = []
        for name, expression in select_list.items():
            lines += wrap_lines("", expression, "," if expression == [name] else f" AS {name},")
        lines[-1] = lines[-1].removesuffix(",")
        return ["SELECT", *indent_lines(lines), *wrap_lines("FROM ", self._source)]


def _quote_table(name: str, dialect: Dialect) -> str:
    """Dots separate a schema from a table, except within double quotes."""
    if not name:
        raise InputError(t"{Parameter('table')} needs a name.")
    if not re.fullmatch(rf"({_TABLE_NAME_PART})(\.({_TABLE_NAME_PART})){{0,2}}", name):
        return dialect.quote_identifier(name)
    return ".".join(
        dialect.quote_identifier(part.removeprefix('"').removesuffix('"').replace('""', '"'))
        for part in re.findall(_TABLE_NAME_PART, name)
    )
