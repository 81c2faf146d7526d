"""The suites on single trees. Each yields `(title of a table, row)` pairs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from asv_benchmarks.benchmarks import cases
from asv_benchmarks.benchmarks.cases import Case
from asv_benchmarks.benchmarks.measures import count_leaves, held_out_score

from .peers import EXACT_PEERS, Peer, hist_peers
from .report import Difference, Row, Score, speedup
from .run import Run, time_fasttree
from .timing import warm_time

Rows = Iterator[tuple[str, Row]]


def _against_peers(run: Run, case: Case, ours: float, n_leaves: int, peers: list[Peer]) -> Row:
    """Return the columns that set a fit beside scikit-learn's and those of `peers`."""
    if not run.with_peers:
        return {"leaves": f"{n_leaves:,}"}
    seconds, model = run.sklearn_tree(case)
    found = {"scikit-learn": {"seconds": seconds, "leaves": count_leaves(model)}}
    found |= {peer.name: run.peer_tree(case, peer) for peer in peers}
    times = {name: fit.get("seconds") for name, fit in found.items()}
    row = times | {"vs scikit-learn": speedup(ours, seconds)}
    if peers:
        row["vs fastest"] = speedup(ours, *times.values())
    leaves = [f"{fit['leaves']:,}" if fit else "-" for fit in found.values()]
    return row | {"leaves, in that order": " / ".join([f"{n_leaves:,}", *leaves])}


def _against_sklearn(run: Run, case: Case) -> Row:
    ours, model = time_fasttree(case)
    row = {"case": case.name, "fasttree": ours}
    return row | _against_peers(run, case, ours, count_leaves(model), [])


def exact(run: Run) -> Rows:
    for case in run.select(cases.TREES):
        float64 = time_fasttree(replace(case, dtype="float64"))[0]
        ours, model = time_fasttree(case)
        row = {"case": case.name, "on float64": float64, "fasttree": ours}
        yield "Exact fit", row | _against_peers(run, case, ours, count_leaves(model), EXACT_PEERS)
    for case in run.select([cases.TINY]):
        yield "Exact fit of a tiny table", _against_sklearn(run, case)


def hist(run: Run) -> Rows:
    for case in run.select(cases.TREES):
        ours, model = time_fasttree(case.but(splitter="hist"))
        n_leaves = count_leaves(model)
        columns = _against_peers(run, case, ours, n_leaves, hist_peers(n_leaves))
        yield "Histogram fit", {"case": case.name, "fasttree": ours} | columns
    for case in run.select(cases.SCORED):
        best, binned = (held_out_score(case.but(splitter=name)) for name in ["best", "hist"])
        scores = {"exact": Score(best), "hist": Score(binned), "gain": Difference(binned - best)}
        yield "Held-out score, depth 8 and 20 rows a leaf", {"case": case.name} | scores


def predict(run: Run) -> Rows:
    for case in run.select(cases.TREES):
        X = case.data.X
        model = case.fit(case.data)
        for title, rows in [("Batch predict", X), ("One-row predict", X[:1])]:
            row = {"case": case.name, "fasttree": warm_time(partial(model.predict, rows))}
            if run.with_peers:
                theirs = warm_time(partial(run.sklearn_tree(case)[1].predict, rows))
                row |= {"scikit-learn": theirs, "vs scikit-learn": speedup(row["fasttree"], theirs)}
            yield title, row


def variants(run: Run) -> Rows:
    for case in run.select(cases.VARIANTS):
        yield "Options, one thread", _against_sklearn(run, case)


def untuned(run: Run) -> Rows:
    for case in run.select(cases.UNTUNED):
        binned = time_fasttree(case.but(splitter="hist"))[0]
        row = {"case": case.name, "hist": binned} | _against_sklearn(run, case)
        if run.with_peers:
            row["hist vs scikit-learn"] = speedup(binned, row["scikit-learn"])
        yield "Unusual inputs", row
