"""A tree as one flat SQL `CASE` that SQLite and DuckDB both read as the model does."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from fasttree.export.conditions import Condition, labels_of, last_moment
from fasttree.export.view import TreeView
from fasttree.tree.schema import Column

ALWAYS, NEVER = "1 = 1", "1 = 0"
# SQLite nests a run of ANDs as deep as it is long, and stops at a depth of 1,000.
LONGEST_RUN = 100


def export_sql(
    model: Any,
    output: str = "predict",
    *,
    class_name: Any = None,
    output_index: int | None = None,
    feature_names: Any = None,
    table: str | None = None,
) -> str:
    """Return a `CASE` expression over the column names, with one `WHEN` for each leaf.

    Parameters
    ----------
    model : fitted tree
    output : {"predict", "proba", "leaf"}
        The prediction, the probability of `class_name`, or the leaf's id as `apply` gives it.
    class_name : one of `classes_`, optional
    output_index : int, optional
        Which target to return, for a model fitted on several.
    feature_names : list of str, optional
        The columns' names. By default those seen at fit, or `feature_0`, `feature_1` ...
    table : str, optional
        A table name or alias to qualify the columns with.
    """
    view = TreeView(model, feature_names)
    results = _results(view, output, class_name, output_index)
    names = _column_names(view, table)

    @cache
    def test(feature: int, condition: Condition) -> str:
        return _test(names[feature], view.schema.column(feature), condition)

    whens = (
        f"  WHEN {_all_of([test(*pair) for pair in asked.items()])} THEN {_literal(result)}\n"
        for asked, result in zip(view.leaf_conditions(), results, strict=True)
    )
    return f"CASE\n{''.join(whens)}END"


def _results(view: TreeView, output: str, class_name: Any, index: int | None) -> np.ndarray:
    if output not in ("predict", "proba", "leaf"):
        raise ValueError(f"output must be 'predict', 'proba' or 'leaf', got {output!r}.")
    if class_name is not None and output != "proba":
        raise ValueError("class_name goes only with output='proba'.")
    if output == "leaf":
        return view.leaves
    n_outputs = view.tree.n_outputs
    if index is None and n_outputs > 1:
        raise ValueError(f"The model has {n_outputs} outputs. Choose one with output_index.")
    index = check_scalar(index or 0, "output_index", Integral, min_val=0, max_val=n_outputs - 1)
    if output == "predict":
        return view.predictions(view.leaves, index)
    if not view.classes:
        raise ValueError("output='proba' needs a classifier.")
    classes = view.classes[index].tolist()
    if class_name not in classes:
        raise ValueError(f"output='proba' needs a class_name among {classes}, got {class_name!r}.")
    return view.tree.value[view.leaves, index, classes.index(class_name)]


def _column_names(view: TreeView, table: str | None) -> dict[int, str]:
    """Return the quoted name of each feature that the tree reads."""
    used = set(view.tree.feature[view.tree.feature >= 0].tolist())
    first_with_name: dict[bytes, int] = {}
    for feature in range(view.tree.n_features):
        # SQL ignores the case of ASCII letters, which are the ones that `bytes.lower` changes.
        first = first_with_name.setdefault(view.name(feature).encode().lower(), feature)
        if first != feature and {first, feature} & used:
            raise ValueError(
                f"SQL cannot tell the columns {view.name(first)!r} and {view.name(feature)!r} "
                "apart. Pass the names they have in the database as feature_names."
            )
    prefix = "" if table is None else _quoted(table, '"') + "."
    return {feature: prefix + _quoted(view.name(feature), '"') for feature in used}


def _all_of(tests: list[str]) -> str:
    while len(tests) > LONGEST_RUN:
        starts = range(0, len(tests), LONGEST_RUN)
        tests = [f"({' AND '.join(tests[start : start + LONGEST_RUN])})" for start in starts]
    return " AND ".join(tests) or ALWAYS


def _test(name: str, column: Column, condition: Condition) -> str:
    """Return an expression that is true for just the cells that meet the condition."""
    if column.kind in ("category", "ordered", "boolean"):
        test = _level_test(name, column, condition)
    elif column.kind in ("date", "timestamp"):
        test = _time_test(name, column, condition)
    else:
        test = _number_test(name, condition)
    if not condition.missing:
        return test
    return f"{name} IS NULL" if test == NEVER else f"({name} IS NULL OR {test})"


def _level_test(name: str, column: Column, condition: Condition) -> str:
    """List the levels that part from the missing values, so that unseen ones follow those."""
    labels = labels_of(column)
    listed: Iterable[int]
    if condition.levels is not None:
        listed = sorted(condition.levels)
    else:
        inside = condition.positions(len(labels))
        listed = (level for level in range(len(labels)) if (level in inside) != condition.missing)
    literals = ", ".join(_literal(labels[level]) for level in listed)
    if not literals:
        return ALWAYS if condition.missing else NEVER
    return f"{name} {'NOT IN' if condition.missing else 'IN'} ({literals})"


def _number_test(name: str, condition: Condition) -> str:
    """Compare in float64, as the model does.

    DuckDB keeps NaN apart from NULL and ranks it above every number, negated or not. So `x > t`
    takes NaN in and `-x < -t`, otherwise the same test, leaves it out.
    """
    x = f"CAST({name} AS DOUBLE PRECISION)"
    lower, upper, missing = condition.lower, condition.upper, condition.missing
    if condition.holds_no_value:
        return f"{x} > 0 AND -{x} > 0" if missing else NEVER
    if condition.holds_every_value:
        return ALWAYS if missing else f"({x} <= 0 OR -{x} <= 0)"
    tests = []
    if lower is not None:
        is_plain = missing or upper < math.inf
        tests.append(f"{x} > {_literal(lower)}" if is_plain else f"-{x} < {_literal(-lower)}")
    if upper < math.inf:
        tests.append(f"-{x} >= {_literal(-upper)}" if missing else f"{x} <= {_literal(upper)}")
    return " AND ".join(tests)


def _time_test(name: str, column: Column, condition: Condition) -> str:
    """Compare with the first moment past each bound, which suits ISO text of any precision."""
    if condition.asks_only_if_missing:
        return NEVER if condition.holds_no_value else f"{name} IS NOT NULL"
    if column.kind == "timestamp" and column.time_zone is None:
        # DuckDB would round a bound to the unit of the column, which may be whole seconds.
        name = f"REPLACE(CAST({name} AS TEXT), 'T', ' ')"
    bounds = {">=": condition.lower, "<": condition.upper}
    return " AND ".join(
        f"{name} {operator} '{_moment_after(column, bound)}'"
        for operator, bound in bounds.items()
        if bound is not None and bound < math.inf
    )


def _moment_after(column: Column, threshold: float) -> str:
    text = str(last_moment(column, threshold) + 1).replace("T", " ")
    if column.kind == "date":
        return text
    text = text.rstrip("0").removesuffix(".")
    return text if column.time_zone is None else f"{text}+00:00"


def _literal(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Integral):
        return str(value)
    if not isinstance(value, float | np.floating):
        return _quoted(str(value), "'")
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    # SQLite may read a float's shortest spelling as its neighbour. Without an exponent, DuckDB
    # reads a decimal.
    digits = f"{float(value):.17g}"
    return digits if "e" in digits else f"{digits}e0"


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, quote * 2) + quote
