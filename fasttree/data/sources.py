"""Frames and arrays as named columns: which library X belongs to, and which column is which."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies

from fasttree.data.cells import TEXTUAL, Cells, Source, TypedCells, as_label, numpy_cells

MAX_NAMES_SHOWN = 5


def open_frame(X: Any) -> Source | None:
    """Return X's columns if X is a frame, and None if it is anything else."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    if isinstance(X, nw.DataFrame | nw.LazyFrame | nw.Series):
        X = X.to_native()
    if dependencies.is_pandas_dataframe(X):
        return _reader("pandas").open_frame(X)
    if dependencies.is_polars_dataframe(X):
        return _reader("polars").open_frame(X)
    if (pyarrow := dependencies.get_pyarrow()) and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.Table.from_batches([X])
    if dependencies.is_pyarrow_table(X):
        return _reader("arrow").open_frame(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy frame ({type(X).__module__}.{type(X).__name__}). Load it first, as "
            "with X.collect() or X.compute()."
        )
    return (
        _reader("arrow").open_frame(frame.to_arrow()) if isinstance(frame, nw.DataFrame) else None
    )


@cache
def _reader(library: str) -> ModuleType:
    """Import the module that reads a library's frames, and with it that optional library."""
    return import_module(f"fasttree.data.from_{library}")


def as_sparse_matrix(X: Any) -> Any:
    """Return a frame that is sparse throughout as a SciPy matrix, and otherwise None."""
    is_pandas = not isinstance(X, nw.DataFrame) and dependencies.is_pandas_dataframe(X)
    return _reader("pandas").as_sparse_matrix(X) if is_pandas else None


def open_array(array: np.ndarray, labelled: Container[int]) -> Source:
    """Return an array's columns. Text outside the `labelled` ones is parsed, if it is numbers."""

    def cells(index: int) -> Cells:
        found = numpy_cells(array[:, index])
        if found.kind not in TEXTUAL or index in labelled:
            return found
        coded = found.coded()
        try:
            numbers = np.array([*map(as_label, coded.values), None], np.float64)
        except ValueError as error:
            raise ValueError(
                f"Column {index} of X: {error}. To split on its labels, list the column in "
                "categorical_features at fit, or pass a data frame. In a pipeline, "
                'set_output(transform="pandas") keeps a frame from becoming an array.'
            ) from None
        return TypedCells(coded.spread(numbers))

    return Source((array.shape[0], array.shape[1]), None, cells)


def feature_names(names: Sequence[Any] | None) -> tuple[str, ...] | None:
    """Return column names as feature names: strings, or None if none of them is a string."""
    if names is None:
        return None
    classes = set(map(type, names))
    are_text = {issubclass(cls, str) for cls in classes}
    if True not in are_text:
        return None
    if False in are_text:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X "
            f"has names of types {sorted(cls.__name__ for cls in classes)}. Convert them, as "
            "with X.columns = X.columns.astype(str)."
        )
    _refuse_repeats(names, set(names))
    return tuple(map(str.__str__, names))


def locate(wanted: tuple[str, ...], names: list[Any]) -> Sequence[int]:
    """Return where each wanted name stands among a frame's `names`."""
    if tuple(names) == wanted:
        return range(len(wanted))
    index_of = {name: index for index, name in enumerate(names)}
    if len(index_of) < len(names):
        _refuse_repeats(names, set(wanted))
    absent = [name for name in wanted if name not in index_of]
    if absent:
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + _bullets("Feature names unseen at fit time", list(index_of.keys() - set(wanted)))
            + _bullets("Feature names seen at fit time, yet now missing", absent)
        )
    return [index_of[name] for name in wanted]


def _refuse_repeats(names: Sequence[Any], wanted: set[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1 and name in wanted]
    if repeated:
        raise ValueError(
            "Columns are matched by name, so each needs its own.\n"
            + _bullets("Names that X has more than once", repeated)
        )


def _bullets(title: str, names: list[Any]) -> str:
    shown = sorted(map(str, names))[:MAX_NAMES_SHOWN] + ["..."] * (len(names) > MAX_NAMES_SHOWN)
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""
