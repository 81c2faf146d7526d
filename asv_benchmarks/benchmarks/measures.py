"""Measures that asv and the peer comparison both take."""

import os
import pickle
import subprocess
import sys
from typing import Any

import numpy as np

import fasttree

from .cases import Case

_FIRST_FIT = """
import time
import numpy as np
from fasttree import DecisionTreeClassifier

X = np.random.default_rng(0).standard_normal((5000, 10), np.float32)
y = X[:, 0] * X[:, 1] > X[:, 2]
start = time.perf_counter()
DecisionTreeClassifier(splitter={splitter!r}).fit(X, y).predict(X)
print(time.perf_counter() - start)
"""


def first_fit_seconds(splitter: str, cache_folder: str) -> float:
    """Time the first fit and predict of a new process, after its imports."""
    run = subprocess.run(
        [sys.executable, "-c", _FIRST_FIT.format(splitter=splitter)],
        env=os.environ | {"NUMBA_CACHE_DIR": cache_folder},
        cwd=os.path.dirname(fasttree.__path__[0]),  # so that it imports this very fasttree
        stdout=subprocess.PIPE,
        check=True,
    )
    return float(run.stdout)


def held_out_score(case: Case, library: Any = fasttree, model: Any = None) -> float:
    """Return accuracy or R². A given `model` serves if the data set brings its own test rows."""
    data = case.data if case.data.test else case.data.split()
    if model is None or data is not case.data:
        model = case.fit(data, library)
    return float(model.score(data.test.X, data.test.y))


def count_leaves(model: Any) -> int:
    return sum(int(tree.get_n_leaves()) for tree in getattr(model, "estimators_", [model]))


def pickled_bytes(model: Any) -> int:
    return len(pickle.dumps(model))


def array_bytes(model: Any) -> int:
    """Add up the arrays that a fasttree model holds, its traversal copy included."""
    sizes, seen, pending = {}, set(), [model]
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, np.ndarray):
            owner = item.base if isinstance(item.base, np.ndarray) else item
            sizes[id(owner)] = owner.nbytes
        elif isinstance(item, list | tuple):
            pending.extend(item)
        elif type(item).__module__.startswith("fasttree"):
            pending.extend(getattr(item, "__dict__", {}).values())
    return sum(sizes.values())
