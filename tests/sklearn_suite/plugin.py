"""Run scikit-learn's installed tests of its trees and forests against fasttree:

    pytest -p tests.sklearn_suite.plugin

The class names are rebound for the whole process, so this is a pytest run of its own.
"""

import re

import pytest
import sklearn.ensemble  # now, so that its own ensembles keep scikit-learn's trees
import sklearn.tree

import fasttree

from .exceptions import DESELECTED, EXPECTED_FAILURES

MODULES = [
    "sklearn.tree.tests.test_tree",
    "sklearn.tree.tests.test_split",
    "sklearn.tree.tests.test_monotonic_tree",
    "sklearn.ensemble.tests.test_forest",
]
FAMILIES = {
    "DecisionTree": sklearn.tree,
    "ExtraTree": sklearn.tree,
    "RandomForest": sklearn.ensemble,
    "ExtraTrees": sklearn.ensemble,
}


def pytest_configure(config):
    for family, module in FAMILIES.items():
        for name in [f"{family}Classifier", f"{family}Regressor"]:
            setattr(module, name, getattr(fasttree, name))
    config.option.pyargs = True
    config.args = MODULES


def _matches(item, patterns):
    """Match `module::function[parameters]`; a pattern without brackets takes any parameters."""
    names = [f"{item.path.stem}::{name}" for name in (item.name, item.originalname)]
    expressions = [re.escape(pattern).replace(r"\*", ".*") for pattern in patterns]
    return any(re.fullmatch(expression, name) for expression in expressions for name in names)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if _matches(item, DESELECTED)])
    items[:] = [item for item in items if not _matches(item, DESELECTED)]
    for item in items:
        for reason, patterns in EXPECTED_FAILURES.items():
            if _matches(item, patterns):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
