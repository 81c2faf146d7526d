"""Generated tables for the tests of growth."""

import numpy as np

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

# Each compiles to its own kernel: (criterion, classes or None, outputs).
TASKS = [
    ("gini", 2, 1),
    ("gini", 4, 1),
    ("entropy", 3, 1),
    ("gini", 3, 2),
    ("squared_error", None, 1),
    ("squared_error", None, 2),
    ("poisson", None, 1),
    ("absolute_error", None, 1),
]


def task_id(task):
    return "-".join(map(str, task))


def make_tree(task, **parameters):
    criterion, n_classes, _ = task
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    return kind(criterion=criterion, **parameters)


def make_targets(task, signal, rng):
    _, n_classes, n_outputs = task
    scores = signal[:, np.newaxis] + rng.normal(size=(len(signal), n_outputs))
    if n_classes:
        y = scores.argsort(axis=0).argsort(axis=0) * n_classes // len(scores)
    else:
        y = np.round(np.abs(scores), 1)
        y[0] += 1  # Poisson needs a positive sum
    return y[:, 0] if n_outputs == 1 else y


def make_table(rng, n_rows, n_values=(2, 7, 40, 5000), missing=0.0):
    """Return columns with about `n_values` distinct values each, and a signal that they carry."""
    X = np.column_stack([rng.integers(count, size=n_rows) / count - 0.5 for count in n_values])
    signal = 3 * np.sin(3 * X).sum(axis=1) / np.sqrt(len(n_values))
    X[rng.random(X.shape) < missing] = np.nan
    return X, signal


def make_weights(rng, n_rows, kind):
    if kind == "none":
        return None
    weights = rng.integers(4, size=n_rows) * 1.0 if kind == "counts" else rng.random(n_rows) ** 3
    weights[0] = 1
    return weights
