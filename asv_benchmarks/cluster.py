"""A distributed tree on a local cluster: `python -m asv_benchmarks.cluster`."""

import logging
import tempfile
import threading
from time import perf_counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster, wait

import fasttree.dask
from fasttree import DecisionTreeClassifier

from .benchmarks.datasets import PROFILE
from .compare.report import Bytes, Ratio, Score, Seconds, markdown
from .compare.timing import warm_time

N_FEATURES, DEPTH = 28, 10
PARTITION_ROWS = 500 if PROFILE == "smoke" else 250_000
N_ROWS = 40 * PARTITION_ROWS
SMALL_WORKER_BYTES = 10**9


def make_rows(seed: int, n_rows: int) -> np.ndarray:
    """Return float32 features, with the label in the last column."""
    rows = np.random.default_rng(seed).standard_normal((n_rows, N_FEATURES + 1), np.float32)
    rows[:, -1] = rows[:, 0] * rows[:, 1] + rows[:, 2:12].sum(axis=1) / 3 > rows[:, -1]
    return rows


def two_workers(memory_limit: int | str) -> LocalCluster:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    return LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory_limit, **options)


def new_tree(**parameters: int) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(splitter="hist", max_depth=DEPTH, **parameters)


def against_local_and_xgboost() -> None:
    from xgboost import dask as xgboost_dask

    n_parts = 8
    shape = N_ROWS // n_parts, N_FEATURES + 1
    parts = [dask.delayed(make_rows)(seed, shape[0]) for seed in range(n_parts)]
    rows = da.concatenate([da.from_delayed(part, shape, np.float32) for part in parts])
    local = rows.compute(scheduler="sync")
    X, y = np.ascontiguousarray(local[:, :-1]), local[:, -1].astype(np.int8)
    local_seconds = warm_time(lambda: new_tree(n_jobs=2).fit(X, y))

    with two_workers("auto") as cluster, Client(cluster) as client:
        lazy = dask.persist(rows[:, :-1].map_blocks(np.ascontiguousarray), rows[:, -1].astype("i1"))
        wait(lazy)
        seconds = warm_time(lambda: fasttree.dask.fit(new_tree(), *lazy))

        def one_round() -> None:
            matrix = xgboost_dask.DaskQuantileDMatrix(client, *lazy, max_bin=255)
            options = {"max_depth": DEPTH, "max_bin": 255, "learning_rate": 1, "reg_lambda": 0}
            xgboost_dask.train(client, options, matrix, num_boost_round=1)

        theirs = warm_time(one_round)
        row = {"rows": f"{N_ROWS:,}", "two workers": seconds, "local": local_seconds}
        row |= {"xgboost.dask": theirs, "of local time": Ratio(seconds / local_seconds)}
        print(markdown([row | {"vs xgboost.dask": Ratio(theirs / seconds)}]), end="\n\n")
        logger = logging.getLogger("fasttree.dask")
        logger.addHandler(handler := logging.StreamHandler())
        logger.setLevel(logging.DEBUG)
        fasttree.dask.fit(new_tree(), *lazy)
        logger.removeHandler(handler)


def write_partition(folder: str, seed: int) -> int:
    names = [*(f"x{feature}" for feature in range(N_FEATURES)), "target"]
    frame = pd.DataFrame(make_rows(seed, PARTITION_ROWS), columns=names, dtype=np.float64)
    frame.to_parquet(f"{folder}/{seed:04}.parquet", compression=None, use_dictionary=False)
    return int(frame.memory_usage().sum())


def client_growth(run) -> Bytes:
    """Return how far this process's memory, the scheduler's included, rises during `run`."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.01):
            samples.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    run()
    done.set()
    return Bytes(max(samples) - samples[0])


def beyond_memory() -> None:
    rows, test = [], pd.DataFrame(make_rows(10**6, 10_000)).add_prefix("x")
    with (
        tempfile.TemporaryDirectory() as folder,
        two_workers(SMALL_WORKER_BYTES) as cluster,
        Client(cluster),
    ):
        n_bytes = n_written = 0
        for n_parts in (4, 18, 72):  # the first also warms everything up
            n_bytes += sum(write_partition(folder, seed) for seed in range(n_written, n_parts))
            n_written, frame, tree = n_parts, dd.read_parquet(folder), new_tree()
            data, start = (frame.drop(columns="target"), frame["target"]), perf_counter()
            growth = client_growth(lambda: fasttree.dask.fit(tree, *data))  # noqa: B023
            row = {"rows": f"{n_parts * PARTITION_ROWS:,}", "Parquet": Bytes(n_bytes)}
            row |= {"workers' limit": Bytes(2 * SMALL_WORKER_BYTES)}
            row |= {"time": Seconds(perf_counter() - start), "client's growth": growth}
            rows.append(row | {"accuracy": Score(tree.score(test, test[f"x{N_FEATURES}"]))})
    print(markdown(rows[1:]))


if __name__ == "__main__":
    against_local_and_xgboost()
    beyond_memory()
