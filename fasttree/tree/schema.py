"""What the numbers in a `Tree` mean: one `Column` for each feature."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import nan
from typing import Any, Literal

Kind = Literal["number", "boolean", "date", "timestamp", "duration", "ordered", "category"]
Label = str | int | float | bool


def _reduce_to_fields(self: Any) -> tuple[Any, ...]:
    """Pickle a dataclass without what its cached properties hold."""
    return type(self), tuple(getattr(self, member.name) for member in fields(self))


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

    __reduce__ = _reduce_to_fields

    @cached_property
    def position_of(self) -> dict[Label | None, float]:
        """Map each level to its position, and None to NaN."""
        return {None: nan, **dict(zip(self.levels, range(len(self.levels)), strict=True))}

    @cached_property
    def level_types(self) -> frozenset[type]:
        return frozenset(map(type, self.levels))

    @property
    def coding(self) -> tuple:
        """Two columns that agree in this give each cell the same number."""
        kind = {"boolean": "number", "date": "timestamp"}.get(self.kind, self.kind)
        return kind, self.levels, self.time_zone is None


_NUMBER = Column()
EMPTY = Column("ordered")  # all missing at fit, so of no known kind and read by no split


@dataclass(frozen=True)
class Schema:
    """The columns a model was fitted on. `columns` may omit plain numbers, as X can be wide."""

    n_features: int
    names: tuple[str, ...] | None = None
    columns: Mapping[int, Column] = field(default_factory=dict)
    gaps: tuple[int, ...] | None = None  # an array's features with NaN; a frame's columns know

    __reduce__ = _reduce_to_fields

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every cell is its own number, so that a matrix needs no translation."""
        kinds = {column.kind for column in self.columns.values() if column != EMPTY}
        return kinds <= {"number", "boolean"}

    @cached_property
    def booleans(self) -> list[int]:
        return [feature for feature, column in self.columns.items() if column.kind == "boolean"]

    def column(self, feature: int) -> Column:
        return self.columns.get(feature, _NUMBER)

    def had_missing(self, feature: int) -> bool:
        """Tell whether a feature may have had gaps at fit, so that readers need to see them."""
        return self.column(feature).had_missing if self.gaps is None else feature in self.gaps

    def conflict(self, other: "Schema") -> str | None:
        """Say why trees fitted on `other` would misread this schema's numbers, if they would."""
        is_renamed = self.names and other.names and self.names != other.names
        if is_renamed or self.n_features != other.n_features:
            return "other columns"
        for feature in sorted({*self.columns, *other.columns}):
            theirs = other.column(feature)
            if theirs != EMPTY and theirs.coding != self.column(feature).coding:
                name = self.names[feature] if self.names else feature
                return f"another kind or other levels in column {name!r}"
        return None

    def remembering(self, earlier: "Schema") -> "Schema":
        """Add what an earlier fit saw: its gaps, and the columns that are empty now."""
        columns = dict(self.columns)
        for feature, column in self.columns.items():
            known = earlier.column(feature) if column == EMPTY else column
            had_missing = column.had_missing or earlier.had_missing(feature)
            columns[feature] = replace(known, had_missing=had_missing)
        gaps = None if self.gaps is None else tuple(sorted({*self.gaps, *(earlier.gaps or ())}))
        return replace(self, columns=columns, gaps=gaps)

    def category_sizes(self) -> dict[int, int]:
        """Map each feature that splits into sets to its number of levels."""
        return {
            feature: len(column.levels)
            for feature, column in self.columns.items()
            if column.kind == "category"
        }
