"""The suite on pruning and explaining."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.tree

import fasttree
from asv_benchmarks.benchmarks import cases

from .report import Ratio, Row, Seconds, speedup
from .run import Run, time_fasttree
from .timing import apart, best_time, warm_time
from .trees import Rows


def _shap(model: Any, X: np.ndarray) -> Row:
    import shap

    explainer = shap.TreeExplainer(fasttree.to_sklearn(model))  # the very same tree
    explainer.shap_values(X[:1])
    return {"seconds": best_time(partial(explainer.shap_values, X, check_additivity=False))[0]}


def pruning(run: Run) -> Rows:
    for case in run.select(cases.PATHS):
        data = case.data
        fit = time_fasttree(case)[0]
        ours = warm_time(partial(case.estimator(data).cost_complexity_pruning_path, data.X, data.y))
        row = {"case": case.name, "fasttree": ours, "beyond the fit": Seconds(max(ours - fit, 0))}
        if run.with_peers and not case.large:  # scikit-learn's path is quadratic: hours
            path = case.estimator(data, sklearn.tree).cost_complexity_pruning_path
            theirs = best_time(partial(path, data.X, data.y))[0]
            row |= {"scikit-learn": theirs, "vs scikit-learn": speedup(ours, theirs)}
        yield "Pruning path, its fit included", row
    for case in run.select(cases.CROSS_VALIDATED):
        data = case.data
        fit = time_fasttree(case)[0]
        search = warm_time(partial(case.but(cv=5).estimator(data, suffix="CV").fit, data.X, data.y))
        row = {"case": case.name, "plain fit": fit, "CV": search, "plain fits": Ratio(search / fit)}
        yield "Choosing alpha by five folds", row
    for case in run.select(cases.EXPLAINED):
        model, X = case.fit(case.data), case.data.X[: cases.EXPLAINED_ROWS]
        row = {"case": case.name, "fasttree": warm_time(partial(fasttree.explain, model, X))}
        if run.with_peers:
            theirs = apart("shap", partial(_shap, model, X)).get("seconds")
            row |= {"shap": theirs, "vs shap": speedup(row["fasttree"], theirs)}
        yield f"SHAP values of {len(X):,} rows, one thread", row
