"""X, as users hand it over, becomes a checked `Table`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fasttree._warn import warn
from fasttree.data.arrays import check_size, is_ready, read_dense, read_sparse
from fasttree.data.cells import Source
from fasttree.data.columns import (
    NO_LABELS,
    Choice,
    check_kind,
    describe_surprises,
    has_gaps,
    learn_column,
    read_levels,
    title_of,
)
from fasttree.data.sources import as_sparse_matrix, feature_names, locate, open_array, open_frame
from fasttree.data.text import refuse_unsplit_lines
from fasttree.tree.schema import EMPTY, Column, Schema
from fasttree.tree.table import ColumnTable, Table

MIN_IDENTIFIER_ROWS = 20  # among fewer rows, honest measurements are often all distinct
FIRST_ROWS = 1024  # nearly every column that repeats itself does so within these

_COMPLETE = Column(had_missing=False)


def read_training_features(X: Any, categorical_features: Any, owner: str) -> tuple[Schema, Table]:
    """Learn X's schema and return it with X's numbers. `owner` is the estimator's name."""
    if issparse(X):
        matrix = read_sparse(X, "csc", owner)
        if listed_features(categorical_features, matrix.shape[1], None):
            raise ValueError(
                "categorical_features cannot be used with a sparse X. Pass a dense array or a "
                "data frame."
            )
        return Schema(matrix.shape[1]), matrix
    frame = open_frame(X)
    if frame is None:
        return _learn_array(X, categorical_features, owner)

    check_size(frame.shape, owner)
    n_features, names = frame.shape[1], feature_names(frame.names)
    listed = listed_features(categorical_features, n_features, names)
    if not listed and frame.matrix is not None:
        return Schema(n_features, names, _learn_gaps(frame.matrix)), frame.matrix
    if not listed and (matrix := as_sparse_matrix(X)) is not None:
        return Schema(n_features, names), read_sparse(matrix, "csc", owner)
    others: Choice = "none" if categorical_features is None else "unlisted"
    if isinstance(categorical_features, str):
        others = "from_dtype"
    columns, table = _learn_columns(frame, names, listed, others)
    if names and n_features == 1 and not listed and frame.cells(0).kind == "text":
        refuse_unsplit_lines(names[0], columns[0].levels)
    return Schema(n_features, names, columns), table


def _learn_array(X: Any, categorical_features: Any, owner: str) -> tuple[Schema, Table]:
    has_labels = not (categorical_features is None or isinstance(categorical_features, str))
    array = read_dense(X, has_labels, owner)
    n_features = array.shape[1]
    listed = listed_features(categorical_features, n_features, None)
    if not listed and array.dtype.kind in "iuf":
        return Schema(n_features), array
    columns, table = _learn_columns(open_array(array, listed), None, listed, "unlisted")
    # Gaps are watched for in frames alone.
    columns = {
        feature: Column(column.kind, column.levels, column.time_zone)
        for feature, column in columns.items()
        if column.kind not in ("number", "boolean")
    }
    return Schema(n_features, None, columns), table


def _learn_columns(
    source: Source, names: Sequence[str] | None, listed: set[int], others: Choice
) -> tuple[dict[int, Column], ColumnTable]:
    columns, numbers = {}, {}
    for feature in range(source.shape[1]):
        choice = "listed" if feature in listed else others
        columns[feature], numbers[feature] = learn_column(
            source.cells(feature), choice, title_of(names, feature)
        )
    return columns, ColumnTable(source.shape, numbers)


def _learn_gaps(matrix: np.ndarray) -> dict[int, Column]:
    """Return the columns that `learn_column` would find in a frame of floats, all at once."""
    is_complete = ~_gaps_by_column(matrix)
    columns = [_COMPLETE if complete else Column() for complete in is_complete.tolist()]
    if not is_complete.all():
        for feature in np.flatnonzero(np.isnan(np.fmax.reduce(matrix))).tolist():
            columns[feature] = EMPTY
    return dict(enumerate(columns))


def _gaps_by_column(matrix: np.ndarray) -> np.ndarray:
    if np.isnan(matrix.min()):  # the quickest pass over memory, and usually the only one
        return np.isnan(matrix.min(axis=0))
    return np.zeros(matrix.shape[1], bool)


def listed_features(choice: Any, n_features: int, names: Sequence[str] | None) -> set[int]:
    """Return the features that `categorical_features` picks by name, index or mask."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    is_list = np.iterable(choice) and not isinstance(choice, str)
    items: list[Any] = list(choice) if is_list else [None]
    if all(isinstance(item, str) for item in items):
        if items and names is None:
            raise ValueError(
                "categorical_features holds names, but X has no feature names. Pass indices or "
                "a boolean mask."
            )
        index_of = {name: index for index, name in enumerate(names or ())}
        if absent := [str(item) for item in items if item not in index_of]:
            raise ValueError(f"categorical_features names columns that X lacks: {absent}.")
        return {index_of[item] for item in items}
    if all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of length {len(items)}, but X has "
                f"{n_features} features."
            )
        return set(np.flatnonzero(items).tolist())
    if all(isinstance(item, int | np.integer) and not isinstance(item, bool) for item in items):
        if outside := [int(item) for item in items if not 0 <= item < n_features]:
            raise ValueError(
                f"categorical_features holds indices outside [0, {n_features - 1}]: {outside}."
            )
        return set(map(int, items))
    raise ValueError(
        'categorical_features must be "from_dtype", None, or a list of names, of indices or of '
        f"booleans. Got {choice!r:.200}."
    )


def read_features(
    X: Any, schema: Schema, handle_unknown: str, owner: str, needed: np.ndarray | None = None
) -> Table:
    """Check X against `schema` and return its numbers, at least for the `needed` features.

    Unseen levels and new gaps are reported for those features alone: no other can move a result.
    """
    names, n_features = schema.names, schema.n_features
    if names is None and is_ready(X) and X.shape[1] == n_features and schema.is_numeric:
        return X
    source = open_frame(X)
    if source is None:
        table = _read_unnamed(X, schema, owner)
        if schema.is_numeric and table.dtype.kind in "iuf":
            return table
        labelled = {feature for feature, column in schema.columns.items() if _has_labels(column)}
        source = open_array(table, labelled)
        places: Sequence[int] = range(n_features)
    else:
        check_size(source.shape, owner)
        places = _match_columns(source, schema, owner)

    features = range(n_features) if needed is None else needed.tolist()
    if source.matrix is not None and schema.is_numeric and places == range(n_features):
        table, surprises = source.matrix, _check_matrix(source, schema, features)
    else:
        table, surprises = _read_columns(source, places, schema, features)
    if surprises and handle_unknown != "ignore":
        _report(surprises, handle_unknown)
    return table


def _has_labels(column: Column) -> bool:
    return column.kind in ("category", "ordered")


def _read_unnamed(X: Any, schema: Schema, owner: str) -> Any:
    if not issparse(X):
        table = read_dense(X, not schema.is_numeric, owner)
    elif schema.is_numeric:
        table = read_sparse(X, "csr", owner)
    else:
        raise ValueError(
            f"X is sparse, but {owner} was fitted on categories or dates. Pass a dense array or "
            "a data frame."
        )
    _check_by_position(table.shape[1], False, schema, owner)
    return table


def _match_columns(frame: Source, schema: Schema, owner: str) -> Sequence[int]:
    """Return the frame's column for each feature: by name where both sides have names."""
    names = frame.names or []
    has_names = any(isinstance(name, str) for name in names)
    if has_names and schema.names is not None:
        return locate(schema.names, names)
    _check_by_position(frame.shape[1], has_names, schema, owner)
    return range(schema.n_features)


def _check_by_position(n_features: int, has_names: bool, schema: Schema, owner: str) -> None:
    if has_names:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warn(message)
    elif schema.names is not None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warn(message)
    if n_features != schema.n_features:
        raise ValueError(
            f"X has {n_features} features, but {owner} is expecting {schema.n_features} "
            "features as input."
        )


def _read_columns(
    source: Source, places: Sequence[int], schema: Schema, features: Sequence[int]
) -> tuple[ColumnTable, list[str]]:
    names, wanted, n_rows = schema.names, set(features), source.shape[0]
    table, surprises = {}, []
    for feature, place in enumerate(places):
        column, cells = schema.column(feature), source.cells(place)
        is_readable = check_kind(cells, column, names, feature)
        if feature not in wanted:
            continue
        unseen = NO_LABELS
        if not is_readable:
            numbers = np.full(n_rows, np.nan, np.float32)
        elif column.levels:
            numbers, unseen = read_levels(cells, column, names, feature)
        else:
            numbers = cells.numbers()
        table[feature] = numbers
        if unseen or (not column.had_missing and has_gaps(numbers)):
            surprises.append(describe_surprises(numbers, unseen, column, title_of(names, feature)))
    return ColumnTable((n_rows, schema.n_features), table), surprises


def _check_matrix(source: Source, schema: Schema, features: Sequence[int]) -> list[str]:
    """Check a frame of floats as `_read_columns` would, but visit only the suspect columns."""
    matrix = source.matrix
    assert matrix is not None
    for feature in schema.booleans:
        check_kind(source.cells(feature), schema.column(feature), schema.names, feature)
    has_gap = _gaps_by_column(matrix)
    return [
        describe_surprises(matrix[:, feature], NO_LABELS, column, title_of(schema.names, feature))
        for feature in (features if has_gap.any() else ())
        if has_gap[feature] and not (column := schema.column(feature)).had_missing
    ]


def _report(surprises: list[str], handle_unknown: str) -> None:
    message = " ".join(surprises)
    if handle_unknown == "error":
        raise ValueError(f'{message} With handle_unknown="warn", such cells count as missing.')
    warn(
        f'{message} Such cells are routed as missing values. Set handle_unknown to "ignore" or '
        '"error" to silence or refuse them.',
    )


def warn_of_identifiers(schema: Schema, table: Table, used_features: np.ndarray) -> None:
    """Warn if splits read a frame's integer column in which every row differs."""
    if not isinstance(table, ColumnTable) or table.shape[0] < MIN_IDENTIFIER_ROWS:
        return
    for feature in np.unique(used_features).tolist():
        if feature < 0 or schema.column(feature) != _COMPLETE:
            continue
        numbers = table.columns[feature]
        if (
            numbers.dtype.kind in "iu"
            and _all_differ(numbers[:FIRST_ROWS])
            and _all_differ(numbers)
        ):
            warn(
                f"{title_of(schema.names, feature)} looks like an identifier: it holds a different "
                "integer in every row, and the model splits on it. Drop it, or make it float if "
                "it is a measurement.",
            )


def _all_differ(numbers: np.ndarray) -> bool:
    ordered = np.sort(numbers)
    return bool(np.all(ordered[1:] != ordered[:-1]))
