"""The request fields common to all chapters. Their names are those of the page's URL."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_POINTS = 200

Name = Annotated[str, Meta(max_length=1_000)]
Coordinate = Annotated[float, Meta(ge=-100, le=100)]
LabeledPoint = tuple[Coordinate, Annotated[int, Meta(ge=0, le=1)]]
LabeledPoints = Annotated[tuple[LabeledPoint, ...], Meta(max_length=MAX_POINTS)]
type View = dict[str, Any]  # a chapter's response


class BaseControls(Struct, frozen=True, forbid_unknown_fields=True):
    """The data source, plotted column and positive class. None selects the default."""

    data: Literal["lesson", "real", "own"] | None = None
    column: Name | None = None
    positive: Name | None = None
