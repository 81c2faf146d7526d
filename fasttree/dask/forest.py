"""A forest: one worker encodes the whole table, and each grows some of the trees on a copy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from dask.utils import format_bytes

from fasttree._threads import even_spans
from fasttree.dask.cluster import Cluster, for_workers
from fasttree.dask.partitions import check_partition, join
from fasttree.data.encoding import sweeps_all
from fasttree.estimators.bagging import Bagging
from fasttree.estimators.base import TrainingData
from fasttree.tree.tree import Tree

BATCHES_PER_THREAD = 4
USABLE_MEMORY_SHARE = 0.7  # of a worker's limit; Dask pauses a worker at 0.8
BUILDER_BYTES_PER_ROW = 56  # those of a single tree, and its kept codes, draws and weights


@dataclass(frozen=True)
class _Prepared:
    forest: Any
    data: TrainingData
    bagging: Bagging
    kept: list
    n_bytes: int

    def __sizeof__(self) -> int:
        return self.n_bytes


def fit_forest(forest: Any, partitions: list, cluster: Cluster) -> dict[str, Any]:
    """Return the fitted attributes."""
    n_bytes = _refuse_large_table(forest, partitions, cluster)
    parts = cluster.read(_as_tuple, partitions)
    prepared = cluster.submit_aloud(_prepare, for_workers(forest), parts, n_bytes)
    del parts
    n_kept = len(getattr(forest, "estimators_", [])) if forest.warm_start else 0
    seeds = forest._draw_seeds()[n_kept:]
    spans = even_spans(len(seeds), BATCHES_PER_THREAD * cluster.n_threads) if seeds else []
    # Left to itself, the scheduler would queue every batch where the table already lies.
    homes = list(cluster.client.nthreads())
    batches = [
        cluster.client.submit(
            _grow,
            prepared,
            seeds[start:stop],
            pure=False,
            workers=homes[turn % len(homes)] if homes else None,
            allow_other_workers=bool(homes),
        )
        for turn, (start, stop) in enumerate(spans)
    ]
    return cluster.submit_aloud(_finish, prepared, seeds, batches).result()


def _refuse_large_table(forest: Any, partitions: list, cluster: Cluster) -> int:
    """Return the bytes of the table and its codes, if a worker has room to grow trees on them."""
    sizes = cluster.client.gather(cluster.read(_measure, partitions))
    n_rows, n_cells, table_bytes = np.sum(sizes, axis=0).tolist()
    code_bytes = n_cells * (2 if forest.splitter == "hist" else 8)
    n_features = n_cells // max(n_rows, 1)
    has_lists = forest.splitter == "best" and sweeps_all(
        forest._count_features(n_features), n_features
    )
    lists = code_bytes if has_lists else 0  # each tree keeps its own copy in order
    growing = code_bytes + cluster.most_threads * (BUILDER_BYTES_PER_ROW * n_rows + lists)
    needed = 2 * table_bytes + growing
    if needed > USABLE_MEMORY_SHARE * cluster.least_memory:
        raise ValueError(
            f"{type(forest).__name__} needs the whole table on each worker: about "
            f"{format_bytes(needed)} for {n_rows:,} rows, which is over {USABLE_MEMORY_SHARE:.0%} "
            f"of a worker's memory limit of {format_bytes(int(cluster.least_memory))}. Use larger "
            'workers, fewer rows, or one tree with splitter="hist".'
        )
    return table_bytes + code_bytes


def _measure(X: Any, y: Any, sample_weight: Any) -> tuple[int, int, int]:
    check_partition(X, y, sample_weight)
    return len(X), X.size, sizeof(X) + sizeof(y) + sizeof(sample_weight)


def _as_tuple(*partition: Any) -> tuple:
    return partition


def _prepare(forest: Any, parts: list[tuple], n_bytes: int) -> _Prepared:
    columns = zip(*parts, strict=True)
    data = forest._prepare(*(None if each[0] is None else join(list(each)) for each in columns))
    bagging = Bagging.plan(forest, data.targets, data.sample_weight)
    return _Prepared(forest, data, bagging, forest._kept_estimators(data), n_bytes)


def _grow(prepared: _Prepared, seeds: list[int]) -> list[Tree]:
    return prepared.forest._grow(prepared.data, prepared.bagging, seeds)


def _finish(prepared: _Prepared, seeds: list[int], batches: list[list[Tree]]) -> dict[str, Any]:
    trees = [tree for batch in batches for tree in batch]
    forest = for_workers(prepared.forest)
    forest._finish(prepared.data, prepared.bagging, prepared.kept, seeds, trees)
    return {name: value for name, value in vars(forest).items() if name.endswith("_")}
