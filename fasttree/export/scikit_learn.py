"""A fasttree model as a real scikit-learn estimator."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier

from fasttree.export.conditions import default_name
from fasttree.export.view import check_model
from fasttree.tree.schema import Column, Schema
from fasttree.tree.table import ColumnTable, Table
from fasttree.tree.tree import Tree

FITTED_ATTRIBUTES = (
    *("n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_"),
    *("max_features_", "oob_score_", "oob_decision_function_", "oob_prediction_"),
)
# For the settings that scikit-learn lacks. They matter only if the copy is fitted again.
NEAREST_SETTINGS = {("splitter", "hist"): "best", ("criterion", "gain_ratio"): "entropy"}
# The midpoint of two float32 of like size leaves at least these bits of a float64 empty.
LOW_BITS = np.uint64((1 << 16) - 1)


def to_sklearn(model: Any, X: Any = None) -> Any:
    """Return a fitted scikit-learn tree or forest with the same nodes, for tools that need one.

    scikit-learn rounds its input to float32, so each threshold is moved to a float32 next to it.
    The copy reads an ordered category as the position of its level.

    Parameters
    ----------
    model : fitted tree or forest
    X : table, optional
        Rows that must reach the same leaves in the copy.

    Raises
    ------
    ValueError
        If the model splits on a category or a time, or no float32 keeps X's rows in their leaves.
    """
    check_model(model)
    members = getattr(model, "estimators_", [model])
    for member in members:
        _check_splits(member.tree_, model.schema_)
    tables = None
    if X is not None:
        table = model._read(X)
        table = table.tocsr() if issparse(table) else table
        tables = table, _as_float32(table)

    copies = [_counterpart(member) for member in members]
    for member, copy in zip(members, copies, strict=True):
        goes_left = _guess_sides(member.tree_.threshold)
        if tables is not None:
            _correct_sides(member.tree_, model.schema_, goes_left, *tables)
        copy.tree_ = _sklearn_tree(_rounded_tree(member.tree_, goes_left))
    if hasattr(model, "tree_"):
        return copies[0]
    forest = _counterpart(model)
    forest.estimator_, forest.estimators_ = forest.estimator, copies
    for copy in copies:  # a scikit-learn forest checks the names itself, and its trees take arrays
        vars(copy).pop("feature_names_in_", None)
    return forest


def _counterpart(model: Any) -> Any:
    """Return scikit-learn's estimator of the same name, with all but the nodes filled in."""
    from sklearn import ensemble, tree

    module = tree if hasattr(model, "tree_") else ensemble
    names = [kind.__name__ for kind in type(model).__mro__]
    names.append("DecisionTreeClassifier" if is_classifier(model) else "DecisionTreeRegressor")
    copy = next(getattr(module, name) for name in names if name in module.__all__)()
    settings = deepcopy(model.get_params(deep=False))
    if hasattr(model, "ccp_alpha_"):
        settings["ccp_alpha"] = model.ccp_alpha_
    for (name, ours), theirs in NEAREST_SETTINGS.items():
        if settings.get(name) == ours:
            settings[name] = theirs
    copy.set_params(**{name: settings[name] for name in copy.get_params(False) if name in settings})
    for name in FITTED_ATTRIBUTES:
        if hasattr(model, name):
            setattr(copy, name, deepcopy(getattr(model, name)))
    return copy


def _check_splits(tree: Tree, schema: Schema) -> None:
    for feature in np.unique(tree.feature[tree.feature >= 0]).tolist():
        if obstacle := _obstacle(schema.column(feature)):
            raise ValueError(
                f"The model splits on {default_name(schema, feature)!r}, {obstacle}. "
                "Encode that column as numbers and fit again."
            )


def _obstacle(column: Column) -> str | None:
    if column.kind == "category":
        return "a categorical column, and scikit-learn has no categorical splits"
    if column.kind in ("date", "timestamp", "duration"):
        return f"a {column.kind} column, which scikit-learn cannot read"
    if column.levels != tuple(range(len(column.levels))) and all(map(_is_number, column.levels)):
        return "an ordered categorical column whose labels scikit-learn would take for positions"
    return None


def _is_number(label: Any) -> bool:
    try:
        float(label)
    except ValueError:
        return False
    return True


def _float32(values: Any) -> Any:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _as_float32(table: Table) -> Table:
    if isinstance(table, ColumnTable):
        columns = {feature: _float32(cells) for feature, cells in table.columns.items()}
        rounded, arrays = ColumnTable(table.shape, columns), list(columns.values())
    else:
        rounded = _float32(table)
        arrays = [rounded.data if issparse(rounded) else rounded]  # type: ignore[list-item]
    if any(np.isinf(array).any() for array in arrays):
        raise ValueError("X holds values that are infinite in float32, which scikit-learn refuses.")
    return rounded


def _guess_sides(thresholds: np.ndarray) -> np.ndarray:
    """Tell for each node whether the float32 nearest its threshold should go left.

    That float32 alone is in doubt, as values from both sides round to it. The likeliest of them
    is the float32 itself if the threshold came from float32 data, and else the short decimal.
    """
    nearest = _float32(thresholds)
    likeliest = nearest.astype(np.float64)
    from_decimals = thresholds.view(np.uint64) & LOW_BITS != 0
    likeliest[from_decimals] = nearest[from_decimals].astype(str).astype(np.float64)
    return likeliest <= thresholds


def _rounded_tree(tree: Tree, goes_left: np.ndarray) -> Tree:
    nearest = _float32(tree.threshold)
    with np.errstate(over="ignore"):
        below = np.nextafter(nearest, np.float32(-np.inf))
    return replace(tree, threshold=np.where(goes_left, nearest, below))


def _correct_sides(
    tree: Tree, schema: Schema, goes_left: np.ndarray, table: Table, table32: Table
) -> None:
    """Reverse each guess in `goes_left` that sends a row astray, or refuse if both sides do."""
    leaves = tree.apply(table)
    is_reversed = np.zeros(tree.node_count, bool)
    while True:
        reached = _rounded_tree(tree, goes_left).apply(table32)
        moved = np.flatnonzero(reached != leaves)
        if len(moved) == 0:
            return
        shared = tree.paths_to(leaves[moved]).multiply(tree.paths_to(reached[moved])).tocsr()
        forks = np.unique(np.maximum.reduceat(shared.indices, shared.indptr[:-1]))
        if len(stuck := forks[is_reversed[forks]]):
            name = default_name(schema, int(tree.feature[stuck[0]]))
            raise ValueError(
                f"Rows of X would change leaf: scikit-learn rounds to float32, which cannot tell "
                f"apart the values of {name!r} on either side of {tree.threshold[stuck[0]]}. "
                "Fit on X converted to float32, or subtract an offset from that column."
            )
        goes_left[forks] ^= True
        is_reversed[forks] = True


def _sklearn_tree(tree: Tree) -> Any:
    """Build scikit-learn's own `Tree`, from the state that it would unpickle."""
    from sklearn.tree import _tree

    nodes = np.zeros(tree.node_count, _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.left, tree.right
    for name in _tree.NODE_DTYPE.names[2:]:
        nodes[name] = getattr(tree, name)
    copy = _tree.Tree(tree.n_features, tree.n_classes.copy(), tree.n_outputs)
    shape = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    copy.__setstate__(shape | {"nodes": nodes, "values": tree.value})
    return copy
