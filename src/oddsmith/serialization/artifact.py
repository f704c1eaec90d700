"""The contents of a model file in the current format version."""

from msgspec import Struct

from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.model import AdditiveModel
from oddsmith.results import EvaluationResult
from oddsmith.schema import ReadOptions


class ModelArtifact(Struct, kw_only=True):
    labels: LabelEncoding
    weight: str | None  # the names of the weight and group columns, which `evaluate` reuses
    group: str | None
    read_options: ReadOptions
    predictor: AdditiveModel
    evaluation: EvaluationResult  # includes the decision rule
