"""The columns of an inferential model. None is dropped unless the user excludes it."""

from collections.abc import Iterable, Mapping

from oddsmith.dataset.dataset import Dataset
from oddsmith.design.formula import Factor, Formula, FormulaTerm
from oddsmith.errors import InputError, Parameter
from oddsmith.schema import ColumnKind, ColumnProfile

UNUSABLE_KINDS = {"identifier": "an identifier", "text": "free text", "empty": "an empty column"}
MAX_LISTED_COLUMNS = 8


def parse_baselines(baseline: Mapping[str, object] | Iterable[str] | str | None) -> dict[str, str]:
    """Return {column: level}, from such a mapping or from strings like `Sex=male`."""
    if isinstance(baseline, Mapping):
        return {str(column): str(level) for column, level in baseline.items()}
    baselines = {}
    for entry in [baseline] if isinstance(baseline, str) else baseline or ():
        column, _, level = entry.partition("=")
        if not level:
            raise InputError(
                t"{Parameter('baseline')} takes COLUMN=LEVEL, such as Sex=male, not {entry!r}."
            )
        baselines[column] = level
    return baselines


def select_terms(dataset: Dataset, formula: Formula | None) -> list[FormulaTerm]:
    """Return the formula's terms, or else a term for each of `features` or of the columns."""
    table, options = dataset.table, dataset.options
    roles = set(vars(dataset.roles).values())
    features = dict.fromkeys(map(table.resolve_name, options.features))
    excluded = roles | set(map(table.resolve_name, options.ignore))
    names = [name for name in features or table.names if name not in excluded]
    terms: list[FormulaTerm] = [(Factor(name, name),) for name in names]
    if formula:
        terms = formula.build_terms(table.resolve_name, names)
    used = {name for term in terms for factor in term for name in factor.columns}
    if conflicts := (roles & features.keys()) | (excluded & used):
        raise InputError(
            t"Column {min(conflicts)!r} cannot be in "
            t"{Parameter('formula' if formula else 'features')}: it is the target, the weight, "
            t"the count, the group or ignored."
        )
    return terms


def infer_column_kinds(dataset: Dataset, factors: list[Factor]) -> dict[str, ColumnKind]:
    """A column is read as declared, or as its factors require, or else as it looks."""
    declared = dataset.get_declared_kinds()
    names = dict.fromkeys(name for factor in factors for name in factor.columns)
    profiles = {name: dataset.table.infer_profile(name) for name in names if name not in declared}
    kinds = {name: declared.get(name) or profiles[name].kind for name in names}
    categories = {factor.columns[0]: factor.name for factor in factors if factor.is_categorical}
    for factor in (factor for factor in factors if not factor.is_categorical):
        for name in factor.columns:
            if name in categories and kinds[name] != "category":
                raise InputError(
                    f"Formula terms {categories[name]!r} and {factor.name!r} use column {name!r} "
                    "both as a category and as a number. Choose one."
                )
            if not factor.is_column and kinds[name] in ("category", "text"):
                raise InputError(
                    t"Formula term {factor.name!r} needs numbers, but column {name!r} is read as "
                    t"{kinds[name]!r}. If it holds numbers, add {Parameter('numeric', name)}."
                )
            if not factor.is_column and kinds[name] == "identifier":
                kinds[name] = "number"
    explicit = {name for f in factors if f.is_categorical or not f.is_column for name in f.columns}
    _validate_profiles({name: each for name, each in profiles.items() if name not in explicit})
    return kinds | dict.fromkeys(categories, "category")


def resolve_baselines(
    dataset: Dataset, kinds: dict[str, ColumnKind], factors: list[Factor], given: dict[str, str]
) -> dict[str, str]:
    """Merge the baselines of `factors` and `given`, keyed by the table's column names."""
    baselines = {dataset.table.resolve_name(name): level for name, level in given.items()}
    for name in baselines.keys() - {dataset.roles.target}:
        if name not in kinds:
            raise InputError(t"{Parameter('baseline')} names {name!r}, which is not in the model.")
        if kinds[name] != "category":
            raise InputError(
                t"{Parameter('baseline')} needs a category: add {Parameter('categorical', name)}."
            )
    for factor in factors:
        name, level = factor.columns[0], factor.baseline
        if level is not None and baselines.setdefault(name, level) != level:
            raise InputError(f"Column {name!r} has two baselines: {baselines[name]!r}, {level!r}.")
    return baselines


def _validate_profiles(profiles: dict[str, ColumnProfile]) -> None:
    """Reject identifiers and text: to fit them or to drop them would change every coefficient."""
    unusable = {
        name: UNUSABLE_KINDS["identifier" if profile.is_repeated else profile.kind]
        for name, profile in profiles.items()
        if profile.is_repeated or profile.kind in UNUSABLE_KINDS
    }
    if not unusable:
        return
    descriptions = [f"{name!r} looks like {description}" for name, description in unusable.items()]
    group = next((name for name in unusable if profiles[name].is_repeated), None)
    hint = t" Rows share {group!r}: consider {Parameter('group', group)}." if group else ""
    raise InputError(
        t"{', '.join(descriptions[:MAX_LISTED_COLUMNS])}, and infer drops no column by itself. Add "
        t"{Parameter('ignore', list(unusable))}, or list the other columns in "
        t"{Parameter('features')} or {Parameter('formula')}. To fit one anyway, name it in "
        t"{Parameter('numeric')} or {Parameter('categorical')}.{hint}"
    )
