"""One if-then rule for each leaf."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn.utils import check_array

from fasttree.export.conditions import Condition, Wording, printable
from fasttree.export.records import Records
from fasttree.export.view import TreeView, brief

Columns = dict[str, Any]


class Rules(Records):
    """A list of one record for each leaf. It prints as rules, and a data frame can load it."""

    def __repr__(self) -> str:
        return "\n".join(map(_paragraph, self))


def export_rules(model: Any, X: Any = None, y: Any = None, *, feature_names: Any = None) -> Rules:
    """Return one if-then rule for each leaf, with the conditions on a feature merged.

    Parameters
    ----------
    model : fitted tree
    X, y : optional
        Rows to count at each leaf, and their targets. Neither is weighted.
    feature_names : list of str, optional
        By default the names seen at fit.

    Returns
    -------
    Rules
        A list of dicts: print it, or pass it to `pandas.DataFrame` or `polars.DataFrame`. The
        keys are `leaf`, `rule`, `rows`, `prediction` and `share_<class>`. A weighted fit adds
        `weighted_rows` and says `weighted_share_<class>`. X adds `observed_rows`, and y adds
        `observed_share_<class>` or `observed_mean`. With several outputs, the keys that belong
        to one end in its position, as in `prediction[0]`.
    """
    if X is None and y is not None:
        raise ValueError("export_rules got y without X.")
    view = TreeView(model, feature_names)
    tree, leaves = view.tree, view.leaves
    columns: Columns = {"leaf": leaves, "rule": _rules(view), "rows": tree.n_node_samples[leaves]}
    if view.is_weighted:
        columns["weighted_rows"] = tree.weighted_n_node_samples[leaves]
    for output in range(tree.n_outputs):
        columns |= _of_output(view, output, _fitted(view, output))
    if X is not None:
        reached = np.searchsorted(leaves, model.apply(X))
        columns["observed_rows"] = rows = np.bincount(reached, minlength=len(leaves))
        for output, target in enumerate([] if y is None else _targets(view, y, len(reached))):
            columns |= _of_output(view, output, _observed(view, output, target, reached, rows))
    cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in columns.values()]
    return Rules(dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def _rules(view: TreeView) -> Iterator[str]:
    @cache
    def words(feature: int, condition: Condition) -> str:
        text = view.describe(feature, condition, Wording())
        return f"({text})" if text.endswith((" or missing", " or unseen")) else text

    for asked in view.leaf_conditions():
        yield " and ".join(words(*pair) for pair in asked.items()) or "always"


def _of_output(view: TreeView, output: int, columns: Columns) -> Columns:
    suffix = f"[{output}]" if view.tree.n_outputs > 1 else ""
    return {key + suffix: cells for key, cells in columns.items()}


def _fitted(view: TreeView, output: int) -> Columns:
    columns = {"prediction": view.predictions(view.leaves, output)}
    prefix = "weighted_share" if view.is_weighted else "share"
    for position, label in enumerate(view.classes[output] if view.classes else []):
        columns[f"{prefix}_{label}"] = view.tree.value[view.leaves, output, position]
    return columns


def _targets(view: TreeView, y: Any, n_rows: int) -> np.ndarray:
    """Return y with one row for each output."""
    if view.classes:
        y = np.asarray(y, dtype=object)
    else:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    y = y[:, np.newaxis] if y.ndim == 1 else y
    if y.shape != (expected := (n_rows, view.tree.n_outputs)):
        raise ValueError(f"y has shape {y.shape}, but X and the model call for {expected}.")
    return y.T


def _observed(
    view: TreeView, output: int, target: np.ndarray, reached: np.ndarray, rows: np.ndarray
) -> Columns:
    divisor = np.where(rows > 0, rows, np.nan)
    if not view.classes:
        return {"observed_mean": np.bincount(reached, target, len(rows)) / divisor}
    classes = view.classes[output]
    position = {label: i for i, label in enumerate(classes.tolist())}
    try:
        codes = np.array([position[label] for label in target])
    except KeyError as error:
        raise ValueError(f"y holds {error}, which is not one of the classes {classes}.") from None
    counts = np.zeros((len(classes), len(rows)))
    np.add.at(counts, (codes, reached), 1)
    return {f"observed_share_{label}": counts[i] / divisor for i, label in enumerate(classes)}


def _paragraph(record: dict[str, Any]) -> str:
    predictions = []
    fitted: list[str] = []
    observed: list[str] = []
    for key, cell in record.items():
        if key.startswith("prediction"):
            predictions.append(brief(cell) if isinstance(cell, float) else printable(cell))
        elif key not in ("leaf", "rule") and cell == cell:  # NaN where no row was observed
            figures = observed if key.startswith("observed_") else fitted
            figures.append(_figure(key.removeprefix("observed_"), cell))
    lines = [f"leaf {record['leaf']}: if {record['rule']}", f"then {', '.join(predictions)}"]
    lines.append(f"fitted: {', '.join(fitted)}")
    if observed:
        lines.append(f"observed: {', '.join(observed)}")
    return "\n    ".join(lines)


def _figure(key: str, cell: Any) -> str:
    weighted, is_share, label = key.partition("share_")
    if is_share:
        return f"{weighted.replace('_', ' ')}P({printable(label)}) {cell:.1%}"
    return f"{key.replace('_', ' ')} {brief(cell)}"
