"""The suite on forests."""

from functools import partial
from typing import Any

import sklearn.ensemble

from asv_benchmarks.benchmarks import cases
from asv_benchmarks.benchmarks.cases import Case
from asv_benchmarks.benchmarks.measures import array_bytes, held_out_score, pickled_bytes

from .peers import ONEDAL
from .report import Bytes, Difference, Ratio, Row, Score, speedup
from .run import Run, time_fasttree, time_peer, time_sklearn
from .timing import apart, warm_time
from .trees import Rows


def _predict_time(case: Case, model: Any) -> float:
    return warm_time(partial(model.predict, case.data.X))


def _onedal(case: Case) -> Row:
    seconds, model = time_peer(case, ONEDAL.fit)
    return {"fit": seconds, "predict": _predict_time(case, model)}


def _random_forest(run: Run, case: Case) -> Rows:
    binned_case = case.but(splitter="hist")
    binned, model = time_fasttree(binned_case)
    binned_score = Score(held_out_score(binned_case, model=model))
    ours, model = time_fasttree(case)
    fit = {"fasttree": ours, "fasttree hist": binned}
    predict = {"fasttree": _predict_time(case, model)}
    score = {"exact": Score(held_out_score(case, model=model)), "hist": binned_score}
    size = {"fasttree": Bytes(array_bytes(model))}
    if run.with_peers:
        onedal = apart(ONEDAL.name, partial(_onedal, case))
        theirs, model = time_sklearn(case)
        fit |= {
            "scikit-learn": theirs,
            "oneDAL": onedal.get("fit"),
            "exact vs scikit-learn": speedup(ours, theirs),
            "hist vs fastest": speedup(binned, theirs, onedal.get("fit")),
        }
        times = {"scikit-learn": _predict_time(case, model), "oneDAL": onedal.get("predict")}
        predict |= times | {
            f"vs {name}": speedup(predict["fasttree"], times[name]) for name in times
        }
        reference = Score(held_out_score(case, sklearn.ensemble, model))
        gains = {f"{name} gain": Difference(score[name] - reference) for name in score}
        score |= {"scikit-learn": reference} | gains
        their_size = Bytes(pickled_bytes(model))  # its pickle is its node and value arrays
        size |= {"scikit-learn": their_size, "share": Ratio(size["fasttree"] / their_size)}
    tables = {"fit": fit, "batch predict": predict, "held-out score": score, "memory": size}
    for title, columns in tables.items():
        yield f"Forest {title}", {"case": case.name} | columns


def forests(run: Run) -> Rows:
    for case in run.select(cases.FORESTS):
        yield from _random_forest(run, case)
    for case in run.select(cases.EXTRA_TREES + cases.OTHER_FORESTS):
        fits = {"fasttree": time_fasttree(case)}
        if run.with_peers:
            fits["scikit-learn"] = time_sklearn(case)
        title = "Extra trees' fit" if case in cases.EXTRA_TREES else "Other forests' fit"
        tables = {title: {name: fit[0] for name, fit in fits.items()}}
        if case is cases.HUNDRED_TREES:
            # One thread, or scikit-learn would be charged for starting a pool.
            tables["Forest one-row predict"] = {
                name: warm_time(partial(model.set_params(n_jobs=1).predict, case.data.X[:1]))
                for name, (_, model) in fits.items()
            }
        for title, times in tables.items():
            ratio = {"vs scikit-learn": speedup(*times.values())} if run.with_peers else {}
            yield title, {"case": case.name} | times | ratio
