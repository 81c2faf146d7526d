"""The suite on frames, against scikit-learn behind an encoder."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

from asv_benchmarks.benchmarks import cases
from asv_benchmarks.benchmarks.cases import Case
from asv_benchmarks.benchmarks.datasets import Data

from .peers import sklearn_pipeline
from .report import Difference, Score, speedup
from .run import WARM_UP_ROWS, Run
from .timing import best_time, warm_time
from .trees import Rows


def _splits(case: Case) -> list[Data]:
    n_splits = 3 if len(case.data.y) > 100_000 else 5
    return [case.data.split(seed) for seed in range(n_splits)]


def _fit_pipeline(case: Case, one_hot: bool, data: Data) -> Any:
    return sklearn_pipeline(case, data, one_hot).fit(data.X, data.y)


def _mean_score(models: list[Any], splits: list[Data]) -> Score:
    pairs = zip(models, splits, strict=True)
    return Score(fmean(model.score(data.test.X, data.test.y) for model, data in pairs))


def _measure(fit: Callable[[Data], Any], splits: list[Data], warm_up: Data) -> tuple[dict, Score]:
    """Return the times on the first split, and the mean score over all."""
    first, *others = splits
    fit(warm_up)
    seconds, model = best_time(partial(fit, first))
    times = {
        "Frame to fitted model": seconds,
        "Frame to predictions": warm_time(partial(model.predict, first.test.X)),
        "One-row frame predict": warm_time(partial(model.predict, first.test.X[:1])),
    }
    return times, _mean_score([model, *map(fit, others)], splits)


def frames(run: Run) -> Rows:
    for case in run.select(cases.FRAMES):
        splits = _splits(case)
        times, score = _measure(case.fit, splits, splits[0])
        rows = {title: {"fasttree": seconds} for title, seconds in times.items()}
        scores = {"fasttree": score}
        if run.with_peers:
            warm_up = splits[0].head(WARM_UP_ROWS)
            theirs, one_hot = _measure(partial(_fit_pipeline, case, True), splits, warm_up)
            for title, seconds in theirs.items():
                rows[title] |= {"one-hot": seconds, "vs one-hot": speedup(times[title], seconds)}
            ordinal = _mean_score([_fit_pipeline(case, False, data) for data in splits], splits)
            gain = Difference(score - max(one_hot, ordinal))
            scores |= {"one-hot": one_hot, "ordinal": ordinal, "gain on the better": gain}
        for title, columns in (rows | {"Held-out score on frames": scores}).items():
            yield title, {"case": case.name} | columns
    for case in run.select(cases.GAIN_RATIO):
        splits = _splits(case)
        entropy, ratio = (
            _mean_score([case.but(criterion=name).fit(data) for data in splits], splits)
            for name in ["entropy", "gain_ratio"]
        )
        scores = {"entropy": entropy, "gain_ratio": ratio, "gain": Difference(ratio - entropy)}
        yield "Held-out score by criterion", {"case": case.name} | scores
