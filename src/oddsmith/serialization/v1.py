"""The schema of format version 1, as release 0.1.0 wrote it. Frozen: never edit these fields.

It imports nothing from the package, so no change elsewhere can alter it. Unknown keys are
rejected, so no stored value can be dropped silently.
"""

from typing import Literal

from msgspec import Struct

type Label = bool | int | float | str
type Vector = list[float]
type Table = list[list[float]]


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class Labels(_Strict):
    target: str
    coded: list[Label]
    spellings: list[str]
    codes: dict[str, int]


class Style(_Strict, omit_defaults=True):
    decimal: str | None = None
    dates: str | None = None
    date_mark: str | None = None
    last_year: int | None = None
    answers: tuple[str, str] | None = None
    signs: bool = False
    percent: bool = False
    size: float | None = None


class Habits(_Strict, omit_defaults=True):
    separator: str | None = None
    encoding: str | None = None
    styles: dict[str, Style] = {}


class Reading(_Strict, omit_defaults=True):
    no_header: bool = False
    missing: dict[str, list[str]] = {}
    habits: Habits | None = None


class Feature(_Strict, tag_field="kind"):
    name: str
    note: str
    strength: float
    gap_share: float
    gap: Vector


class Number(Feature, tag="number"):
    knots: Vector
    effects: Table
    extends: bool
    median: float
    usual_range: tuple[float, float]
    usual_sizes: tuple[float, float]


class Category(Feature, tag="category"):
    levels: list[list[str]]
    effects: Table
    rare: list[str]
    rare_effect: Vector
    usual_levels: int


class Season(_Strict):
    cycle: Literal["month", "weekday", "hour"]
    strength: float
    effects: Table


class Date(Feature, tag="date"):
    trend: Number
    seasons: list[Season]


class Text(Feature, tag="text"):
    words: list[str]
    effects: Table
    usual_terms: float


class Scorer(_Strict):
    features: list[Number | Category | Date | Text]
    intercept: Vector


class Rule(_Strict):
    threshold: float | None
    costs: Table | None
    why: str
    basis: Literal["default", "given", "costs", "target"]


class Estimate(_Strict):
    value: float | None
    low: float | None
    high: float | None
    baseline: float | None
    reason: str | None


class Curve(_Strict):
    thresholds: Vector
    hits: Vector
    false_alarms: Vector


class Calibration(_Strict):
    predicted: Vector
    observed: Vector
    low: Vector
    high: Vector


class Alternative(_Strict):
    threshold: float
    recall: float
    precision: float
    flagged: float


class ClassFigures(_Strict):
    rows: int
    metrics: dict[str, Estimate]
    curve: Curve | None


class Assessment(_Strict):
    rows: int
    metrics: dict[str, Estimate]
    confusion: Table
    calibration: Calibration
    weighted: bool
    curve: Curve | None
    alternatives: list[Alternative]
    per_class: list[ClassFigures]
    constant_costs: Vector | None


class ColumnNote(_Strict):
    name: str
    kind: str
    note: str


class Findings(_Strict):
    target: str
    classes: list[Label]
    positive: Label | None
    rows: int
    left_out: list[str]
    scheme: str
    columns: list[ColumnNote]
    warnings: list[str]
    rule: Rule
    assessment: Assessment
    command: str


class Saved(_Strict):
    labels: Labels
    weight: str | None
    group: str | None
    reading: Reading
    scorer: Scorer
    findings: Findings
