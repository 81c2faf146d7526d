"""Fit, score and time a fasttree tree beside scikit-learn's. Nothing is downloaded."""

from time import perf_counter

import sklearn.tree
from sklearn.datasets import load_breast_cancer, load_digits, make_classification, make_friedman1
from sklearn.model_selection import train_test_split

import fasttree

TASKS = {
    "breast cancer": ("DecisionTreeClassifier", load_breast_cancer(return_X_y=True)),
    "digits": ("DecisionTreeClassifier", load_digits(return_X_y=True)),
    "generated classes": (
        "DecisionTreeClassifier",
        make_classification(60_000, 28, n_informative=20, random_state=0),
    ),
    "generated numbers": ("DecisionTreeRegressor", make_friedman1(60_000, 20, random_state=0)),
}


def fit_seconds(model, X, y):
    start = perf_counter()
    model.fit(X, y)
    return perf_counter() - start


print("The first run compiles fasttree's kernels, which takes a while; later runs load them.")
print("Scores are accuracy or R^2 on held-out rows. Both libraries use one thread.\n")
print(f"{'':32}{'fasttree':>19}{'scikit-learn':>21}")
print(f"{'data':20}{'shape':>12}{'fit':>12}{'score':>7}{'fit':>14}{'score':>7}{'speed-up':>11}")
for name, (estimator, (X, y)) in TASKS.items():
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    ours = getattr(fasttree, estimator)(max_depth=10, random_state=0)
    theirs = getattr(sklearn.tree, estimator)(max_depth=10, random_state=0)
    ours.fit(X, y)  # compiles or loads the kernels
    our_time, their_time = fit_seconds(ours, X, y), fit_seconds(theirs, X, y)
    print(
        f"{name:20}{f'{len(X):,} x {X.shape[1]}':>12}"
        f"{our_time * 1000:9.1f} ms{ours.score(X_test, y_test):7.3f}"
        f"{their_time * 1000:11.1f} ms{theirs.score(X_test, y_test):7.3f}"
        f"{their_time / our_time:10.1f}x"
    )
