"""What a branch asks of one feature, and how that is put into words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fasttree.tree.schema import Column, Label, Schema

FEW_LEVELS = 6  # what a picture or a table has room for
SHORT_LABEL = 30


@dataclass(frozen=True, slots=True)
class Condition:
    """A set of one feature's values.

    It is `lower < x <= upper`, unless the feature splits into sets. Then `levels` are the ones
    that do not share the fate of a missing value: the only ones in, or the only ones out.
    """

    missing: bool
    lower: float | None = None  # not -inf, since that is a value which a row can hold
    upper: float = math.inf
    levels: frozenset[int] | None = None

    def __and__(self, other: "Condition") -> "Condition":
        missing = self.missing and other.missing
        if self.levels is None or other.levels is None:
            lowers = [bound for bound in (self.lower, other.lower) if bound is not None]
            return Condition(missing, max(lowers, default=None), min(self.upper, other.upper))
        if self.missing == other.missing:
            levels = self.levels | other.levels if missing else self.levels & other.levels
        else:
            levels = other.levels - self.levels if self.missing else self.levels - other.levels
        return Condition(missing, levels=levels)

    @property
    def holds_no_value(self) -> bool:
        if self.levels is not None:
            return not self.levels and not self.missing
        return self.lower is not None and self.lower >= self.upper

    @property
    def holds_every_value(self) -> bool:
        if self.levels is not None:
            return not self.levels and self.missing
        return self.lower is None and self.upper == math.inf

    @property
    def asks_only_if_missing(self) -> bool:
        return self.holds_no_value or self.holds_every_value

    def positions(self, n_levels: int) -> range:
        """Return the levels of an ordered column that lie between the bounds."""
        first = 0 if self.lower is None else math.floor(min(max(self.lower, -1), n_levels)) + 1
        return range(first, math.floor(min(max(self.upper, -1), n_levels - 1)) + 1)


def branch_conditions(
    threshold: float, missing_left: bool, listed_levels: Iterable[int]
) -> tuple[Condition, Condition]:
    """Return what the left and the right branch of a split ask."""
    if math.isnan(threshold):
        levels = frozenset(map(int, listed_levels))
        return Condition(missing_left, levels=levels), Condition(not missing_left, levels=levels)
    return Condition(missing_left, upper=threshold), Condition(not missing_left, lower=threshold)


def labels_of(column: Column) -> Sequence[Label]:
    """Return the labels that a column's numbers stand for; none if they are quantities."""
    return (False, True) if column.kind == "boolean" else column.levels


def last_moment(column: Column, threshold: float) -> np.datetime64:
    """Return the last day or microsecond that is at or below a finite threshold."""
    moment = np.datetime64(math.floor(threshold), "us")
    return moment.astype("datetime64[D]") if column.kind == "date" else moment


def printable(text: object) -> str:
    """Return `text` on one line, with control characters spelled as Python spells them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def default_name(schema: Schema, feature: int, pattern: str = "feature_{}") -> str:
    return pattern.format(feature) if schema.names is None else schema.names[feature]


@dataclass(frozen=True)
class Wording:
    """A style of writing conditions. No style rounds a threshold."""

    decimals: int | None = None  # pad thresholds to this many
    max_levels: int | None = None  # shorten longer sets, and long labels
    at_most: str = "<="
    above: str = ">"

    def describe(self, condition: Condition, name: str, column: Column, say_missing: bool) -> str:
        """Put a condition into words, with "or missing" only if `say_missing`."""
        name = printable(name)
        if condition.holds_no_value:
            return f"{name} is missing" if condition.missing else f"{name} is impossible"
        if condition.holds_every_value:
            return f"{name} is anything" if condition.missing else f"{name} is not missing"
        words = self._values(condition, name, column)
        return f"{words} or missing" if condition.missing and say_missing else words

    def _values(self, condition: Condition, name: str, column: Column) -> str:
        labels = labels_of(column)
        if condition.levels is not None:
            if condition.missing and len(labels) / 2 < len(condition.levels) < len(labels):
                others = [level for level in range(len(labels)) if level not in condition.levels]
                return f"{self._set(name, labels, others, negated=False)} or unseen"
            return self._set(name, labels, sorted(condition.levels), negated=condition.missing)
        if labels and len(positions := condition.positions(len(labels))) <= 1:
            return self._set(name, labels, positions, negated=False)
        if condition.lower is None:
            return f"{name} {self.at_most} {self._bound(column, condition.upper)}"
        lower = self._bound(column, condition.lower)
        if condition.upper == math.inf:
            return f"{name} {self.above} {lower}"
        return f"{lower} < {name} {self.at_most} {self._bound(column, condition.upper)}"

    def _set(self, name: str, labels: Sequence[Label], levels: Sequence[int], negated: bool) -> str:
        shown = [self._label(labels[level]) for level in levels[: self.max_levels]]
        if len(levels) == 1:
            return f"{name} {'!=' if negated else '='} {shown[0]}"
        if len(shown) < len(levels):
            shown[-1] = f"... {len(levels) - len(shown) + 1} more"
        return f"{name} {'not in' if negated else 'in'} {{{', '.join(shown)}}}"

    def _label(self, label: Label) -> str:
        if not isinstance(label, str):
            return str(label)
        if self.max_levels is not None and len(label) > SHORT_LABEL:
            label = f"{label[: SHORT_LABEL // 2]}...{label[3 - SHORT_LABEL // 2 :]}"
        return repr(str(label))

    def _bound(self, column: Column, threshold: float) -> str:
        if column.kind == "number" or math.isinf(threshold):
            return self._number(threshold)
        if labels := labels_of(column):
            return self._label(labels[math.floor(threshold)])
        return _time(column, threshold)

    def _number(self, threshold: float) -> str:
        if self.decimals is not None and abs(threshold) < 1e16:
            padded = f"{threshold:.{self.decimals}f}"
            if float(padded) == threshold:
                return padded
        return repr(threshold)


def _time(column: Column, threshold: float) -> str:
    """Return the last day or nanosecond that is at or below a threshold."""
    if column.kind == "date":
        return str(last_moment(column, threshold))
    nanoseconds = math.floor(Fraction(repr(threshold)) * 1000)
    if column.kind == "duration":
        return "-" * (nanoseconds < 0) + _duration(abs(nanoseconds))
    seconds, rest = divmod(nanoseconds, 10**9)
    zone = "" if column.time_zone is None else " UTC"
    return str(np.datetime64(seconds, "s")).replace("T", " ") + _fraction(rest) + zone


def _duration(nanoseconds: int) -> str:
    seconds, rest = divmod(nanoseconds, 10**9)
    parts = []
    for unit, length in ("D", 86_400), ("h", 3600), ("min", 60):
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count}{unit}")
    if seconds or rest or not parts:
        parts.append(f"{seconds}{_fraction(rest)}s")
    return " ".join(parts)


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".rstrip(".0")


def describe_question(
    schema: Schema,
    feature: int,
    threshold: float,
    missing_left: bool,
    listed_levels: Iterable[int],
    had_missing: bool,
) -> str:
    """Return the condition of a split's left branch in words, with a long level set shortened.

    `threshold`, `missing_left` and `listed_levels` are as a `Tree` holds them. Missing values are
    mentioned if `had_missing`, or if the question is about nothing else.
    """
    left, _ = branch_conditions(float(threshold), bool(missing_left), listed_levels)
    name, column = default_name(schema, feature), schema.column(feature)
    return Wording(max_levels=FEW_LEVELS).describe(left, name, column, had_missing)
