"""Learn a `Column` from its cells at fit, and hold later cells to it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fasttree.data.cells import (
    DECLARED,
    INSTANTS,
    NUMERIC,
    READABLE,
    TEMPORAL,
    TEXTUAL,
    Cells,
    Coded,
    as_label,
)
from fasttree.data.text import refuse_disguised_values, warn_of_respellings
from fasttree.tree.schema import EMPTY, Column, Label

# What `categorical_features` says of one column.
Choice = Literal["from_dtype", "listed", "unlisted", "none"]

MAX_VALUES_SHOWN = 5
FLOAT32_INTEGERS = 2**24
NO_LABELS: Counter[Label] = Counter()

_TEMPORAL_LABEL = re.compile(r"\d{4}-\d\d-\d\d|PT-?\d")
_DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "timestamp": "timestamps without a time zone",
    "duration": "durations",
    "ordered": "ordered categories",
    "category": "categories",
    "mixed": "both text and numbers",
}


def title_of(names: Sequence[str] | None, feature: int) -> str:
    return f"Column {feature}" if names is None else f"Column {names[feature]!r}"


def has_gaps(numbers: np.ndarray) -> bool:
    if numbers.dtype.kind != "f":
        return False
    lowest = numbers[0] if len(numbers) == 1 else numbers.min()  # NaN wins a minimum
    return bool(lowest != lowest)


def learn_column(cells: Cells, choice: Choice, title: str) -> tuple[Column, np.ndarray]:
    """Decide what a training column is, and return that with its numbers."""
    kind = cells.kind
    if kind not in READABLE:
        raise TypeError(
            f"{title} holds {kind}, but a column of the X argument must be of strings, numbers, "
            "booleans, dates or durations, and of one of them alone. Convert it or drop it."
        )
    if kind == "category" and choice in ("unlisted", "none") and _are_numbers(cells.labels()):
        kind = "number"
    if choice == "listed" or kind in DECLARED or kind in TEXTUAL:
        return _learn_levels(cells, choice, title)
    numbers = cells.numbers()
    had_missing = has_gaps(numbers)
    if had_missing and np.isnan(np.fmax.reduce(numbers)):
        return EMPTY, numbers
    return Column(kind, (), cells.time_zone, had_missing), numbers  # type: ignore[arg-type]


def _learn_levels(cells: Cells, choice: Choice, title: str) -> tuple[Column, np.ndarray]:
    coded = cells.coded()
    labels = [*map(as_label, coded.values), None]
    held = {labels[index] for index in np.flatnonzero(coded.counts()).tolist()}
    present = [label for label in held if label is not None]
    if not present:
        return EMPTY, coded.spread(np.full(len(labels), np.nan, np.float32))
    if cells.kind == "ordered" and choice != "listed":
        column = Column("ordered", _declared_levels(cells, title), had_missing=None in held)
    else:
        texts = sorted(label for label in present if isinstance(label, str))
        numbers = sorted(label for label in present if not isinstance(label, str))
        if choice != "listed":
            _check_unlisted_levels(cells.kind, numbers, texts, choice, title)
        column = Column("category", (*numbers, *texts), had_missing=None in held)
    # Labels that no row holds need only some position that the dtype can store.
    positions = [column.position_of[label] if label in held else 0 for label in labels]
    n_levels = len(column.levels)
    dtype = _float_for(n_levels) if column.had_missing else np.min_scalar_type(n_levels)
    return column, coded.spread(np.array(positions, dtype))


def _declared_levels(cells: Cells, title: str) -> tuple[Label, ...]:
    try:
        labels = dict.fromkeys(map(as_label, cells.declared_order()))
    except ValueError as error:
        raise ValueError(f"{title} is ordered, but {error}") from None
    return tuple(label for label in labels if label is not None)


def _check_unlisted_levels(
    kind: str, numbers: list[Any], texts: list[str], choice: Choice, title: str
) -> None:
    if kind == "mixed":
        raise ValueError(
            f"{title} holds both numbers ({_show(numbers)}) and text ({_show(texts)}). Convert "
            'it, as with pandas.to_numeric(column, errors="coerce"). If the values are labels, '
            "give the column a category dtype or list it in categorical_features."
        )
    if kind == "text":
        refuse_disguised_values(texts, title)
        warn_of_respellings(texts, title)
    if choice == "none":
        raise ValueError(
            f"{title} holds text ({_show(texts)}), but categorical_features=None allows no "
            'categories. Convert the column, or use categorical_features="from_dtype".'
        )


def check_kind(cells: Cells, column: Column, names: Sequence[str] | None, feature: int) -> bool:
    """Tell whether `cells` can be read as `column`; if not, they are as good as missing."""
    if column.levels:
        if _could_hold_levels(cells.kind, column):
            return True
    elif column == EMPTY:
        return False
    elif _could_hold_values(cells, column):
        return True
    labels = cells.labels() if cells.kind in READABLE else None
    if labels == []:
        return False
    raise _changed_kind(cells, labels, column, title_of(names, feature))


def _could_hold_levels(kind: str, column: Column) -> bool:
    if kind == "text":
        return str in column.level_types
    if kind in NUMERIC:
        return column.level_types != {str}
    if kind in TEMPORAL:
        return bool(_TEMPORAL_LABEL.match(str(column.levels[0])))
    return kind in DECLARED or kind == "mixed"


def _could_hold_values(cells: Cells, column: Column) -> bool:
    kind = cells.kind
    if kind == column.kind or (kind in INSTANTS and column.kind in INSTANTS):
        return (cells.time_zone is None) == (column.time_zone is None)
    if column.kind == "number":
        return kind == "boolean" or (kind in DECLARED and _are_numbers(cells.labels()))
    if column.kind == "boolean":  # a gap, or a reindexing, turns booleans into 0 and 1
        return (kind == "number" or kind in DECLARED) and set(cells.labels()) <= {0, 1}
    return False


def _changed_kind(
    cells: Cells, labels: list[Label] | None, column: Column, title: str
) -> ValueError:
    def describe(kind: str, time_zone: str | None, values: Sequence[Label] | None) -> str:
        text = "timestamps with a time zone" if time_zone else _DESCRIPTIONS.get(kind, kind)
        return f"{text} ({_show(values)})" if values else text

    return ValueError(
        f"{title} held {describe(column.kind, column.time_zone, column.levels)} at fit, but now "
        f"holds {describe(cells.kind, cells.time_zone, labels)}. Convert it to what it was."
    )


def read_levels(
    cells: Cells, column: Column, names: Sequence[str] | None, feature: int
) -> tuple[np.ndarray, Counter[Label]]:
    """Return each row's position among the levels, or NaN, and the rows of each unseen label."""
    coded = cells.coded()
    positions, unseen = list(map(column.position_of.get, coded.values)), NO_LABELS
    if None in positions:
        unseen = _look_again(coded, column, positions)
        kinds = {"text" if isinstance(label, str) else "number" for label in unseen}
        if not all(_could_hold_levels(kind, column) for kind in kinds):
            raise _changed_kind(cells, list(unseen), column, title_of(names, feature))
    positions.append(np.nan)
    return coded.spread(np.array(positions, _float_for(len(column.levels)))), unseen


def _look_again(coded: Coded, column: Column, positions: list[Any]) -> Counter[Label]:
    """Fill in the positions of values that were not levels as they stood; count the unseen."""
    unseen: Counter[Label] = Counter()
    counts = coded.counts().tolist()
    for index, position in enumerate(positions):
        if position is None:
            label = as_label(coded.values[index]) if counts[index] else None
            positions[index] = column.position_of.get(label, np.nan)
            if label is not None and label not in column.position_of:
                unseen[label] += counts[index]
    return unseen


def describe_surprises(
    numbers: np.ndarray, unseen: Counter[Label], column: Column, title: str
) -> str:
    """Say what a column holds that it did not at fit."""
    parts = []
    if unseen:
        commonest = sorted(unseen, key=lambda label: (-unseen[label], str(label)))
        parts.append(f"levels unseen at fit in {_rows(unseen.total())} ({_show(commonest)})")
    if not column.had_missing:
        n_gaps = int(np.isnan(numbers).sum()) - unseen.total()
        if n_gaps:
            parts.append(f"missing values in {_rows(n_gaps)}, though it had none at fit")
    return f"{title} has {' and '.join(parts)}."


def _are_numbers(labels: list[Label]) -> bool:
    return not any(isinstance(label, str) for label in labels)


def _float_for(n_levels: int) -> type:
    return np.float32 if n_levels <= FLOAT32_INTEGERS else np.float64


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def _show(labels: Sequence[Label]) -> str:
    shown = [f"{label!r:.80}" for label in labels[:MAX_VALUES_SHOWN]]
    return ", ".join(shown + ["..."] * (len(labels) > MAX_VALUES_SHOWN))
