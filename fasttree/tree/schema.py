"""What the numbers in a `Tree` mean: one `Column` for each feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "boolean", "date", "timestamp", "duration", "ordered", "category"]
Label = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """How one column's cells become the float64 that a tree compares. Missing is always NaN.

    ===================  ==========================================================
    number               the number itself
    boolean              0 or 1
    date, timestamp      microseconds since 1970-01-01 (in UTC, if there is a zone)
    duration             microseconds
    ordered, category    the position of the cell's label in `levels`
    ===================  ==========================================================

    Only "category" splits into sets of levels; every other kind splits at a threshold.
    """

    kind: Kind = "number"
    levels: tuple[Label, ...] = ()
    time_zone: str | None = None
    had_missing: bool = True  # False only for a frame's column that had no gap at fit


_NUMBER = Column()


@dataclass(frozen=True)
class Schema:
    """The columns a model was fitted on. `columns` may omit plain numbers, as X can be wide."""

    n_features: int
    names: tuple[str, ...] | None = None
    columns: Mapping[int, Column] = field(default_factory=dict)

    def column(self, feature: int) -> Column:
        return self.columns.get(feature, _NUMBER)

    def category_sizes(self) -> dict[int, int]:
        """Map each feature that splits into sets to its number of levels."""
        return {
            feature: len(column.levels)
            for feature, column in self.columns.items()
            if column.kind == "category"
        }
