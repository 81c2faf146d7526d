"""A shard is a partition, encoded where it lies. These tasks are all that read its rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from fasttree._jit import readonly
from fasttree.dask.partitions import take
from fasttree.dask.survey import Plan, read_weights
from fasttree.dask.tallies import Tally
from fasttree.data.binning import assign_bins
from fasttree.data.dense_encoding import DenseEncoding, allocate_codes
from fasttree.data.features import read_features
from fasttree.data.targets import Targets, read_targets
from fasttree.growth.distributed import divide_rows, tally_nodes
from fasttree.growth.limits import Limits
from fasttree.growth.objective import Objective
from fasttree.growth.state import NODE
from fasttree.growth.workspace import Workspace, in_unit

_CHANGED = "The data changed between two passes over it. Persist it, or seed what is random in it."


@dataclass(frozen=True)
class Shard:
    """Encoded rows, all of which have weight."""

    codes: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None

    def __sizeof__(self) -> int:
        return sum(map(sizeof, vars(self).values()))

    def take(self, rows: np.ndarray) -> "Shard":
        arrays = vars(self).values()
        return Shard(*(None if array is None else array.take(rows, axis=0) for array in arrays))  # type: ignore[arg-type]

    @classmethod
    def join(cls, shards: list["Shard"]) -> "Shard":
        first, n_rows = shards[0], sum(len(shard.y) for shard in shards)
        codes = allocate_codes(n_rows, first.codes.shape[1], first.codes.dtype.type)  # aligned
        np.concatenate([shard.codes for shard in shards], out=codes)
        weights = [shard.weights for shard in shards if shard.weights is not None]
        y = np.concatenate([shard.y for shard in shards])
        return cls(codes, y, np.concatenate(weights) if weights else None)

    def workspace(self, plan: Plan, limits: Limits) -> Workspace:
        """Return what the local builder needs to grow a tree on these rows."""
        encoding = DenseEncoding(
            table=np.empty((0, plan.schema.n_features)),  # binned features never look back at it
            features=plan.features,
            binned=self.codes,
            bins=plan.bins,
        )
        objective = Objective(plan.criterion, Targets(self.y, plan.extremes.classes))
        return Workspace(encoding, objective, self.weights, limits, np.zeros(1, bool))


class Layout(NamedTuple):
    """Where a shard's rows stand: node `i` owns `rows[spans[i, 0]:spans[i, 1]]`."""

    rows: np.ndarray
    spans: np.ndarray


@dataclass(frozen=True)
class Division:
    """A split. Its children take the next two node numbers."""

    node: int
    feature: int
    code_goes_left: np.ndarray


def encode(X: Any, y: Any, sample_weight: Any, plan: Plan) -> Shard | None:
    """Encode the rows that have weight, if there are any."""
    if len(X) == 0:
        return None
    y, weights = _encode_targets(y, plan), read_weights(sample_weight, len(X))
    for factors, labels in zip(plan.class_factors, y.T, strict=False):
        weights = factors[labels] if weights is None else weights * factors[labels]
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            return None
        X, y, weights = take(X, rows), y[rows], weights[rows]
    table = read_features(X, plan.schema, "error", plan.owner)
    features = np.arange(plan.schema.n_features)
    codes = allocate_codes(len(y), len(features), plan.code_type)
    if assign_bins(table, features.astype(np.uint32), plan.bins, codes, features)[
        "has_strays"
    ].any():
        raise ValueError(_CHANGED)
    # A view would keep the whole partition alive.
    return Shard(codes, y.copy(), None if weights is None else weights.copy())


def _encode_targets(y: Any, plan: Plan) -> np.ndarray:
    agreed = plan.extremes.classes
    targets = read_targets(y, len(y), plan.owner, classify=agreed is not None)
    for classes, own, labels in zip(agreed or [], targets.classes or [], targets.y.T, strict=False):
        if not set(own.tolist()) <= set(classes.tolist()):
            raise ValueError(_CHANGED)
        if len(own) < len(classes):
            labels[:] = np.searchsorted(classes, own)[labels]
    return targets.y


def measure(shard: Shard | None) -> tuple[int, float, float, int]:
    """Return the rows, their weight, the heaviest (0 without weights), and the bytes."""
    if shard is None:
        return 0, 0.0, 0.0, 0
    n_rows, weights = len(shard.y), shard.weights
    weight, heaviest = (n_rows, 0.0) if weights is None else (weights.sum(), weights.max())
    return n_rows, weight, heaviest, sizeof(shard)


def stand_in(plan: Plan, heaviest: float) -> Shard:
    """Return two rows whose `Workspace` has the units and the histograms of the whole table's."""
    codes = allocate_codes(2, plan.schema.n_features, plan.code_type)
    return Shard(codes, plan.extremes.y, np.array([heaviest, heaviest / 2]) if heaviest else None)


def divide(shard: Shard, before: Layout | None, divisions: list[Division]) -> Layout:
    n_rows = len(shard.y)
    if before is None:
        return Layout(np.arange(n_rows, dtype=np.uint32), np.array([[0, n_rows]]))
    rows, spans, codes = before.rows.copy(), before.spans.tolist(), readonly(shard.codes)
    scratch = np.empty(n_rows, np.uint8), np.empty(n_rows, np.uint32)
    for division in divisions:
        start, end = spans[division.node]
        sides = readonly(division.code_goes_left)
        middle = start + divide_rows(rows[start:end], codes, division.feature, sides, *scratch)
        spans += [[start, middle], [middle, end]]
    return Layout(rows, np.array(spans))


def tally(
    shard: Shard, layout: Layout, plan: Plan, heaviest: float, numbers: np.ndarray, n_counted: int
) -> Tally:
    """Sum the shard's part of the nodes with these `numbers`, and count the first `n_counted`."""
    workspace = stand_in(plan, heaviest).workspace(plan, Limits())
    worker, objective = workspace.new_worker(), workspace.objective
    targets = Targets(np.concatenate([shard.y, plan.extremes.y]), plan.extremes.classes)
    criterion = worker.criterion._replace(y=Objective(plan.criterion, targets).y)
    if shard.weights is not None:
        weights = in_unit(shard.weights, workspace.weight_unit)
        criterion = criterion._replace(weights=readonly(weights))
    histograms = np.zeros((n_counted, workspace.bin_starts[-1]))
    worker = worker._replace(
        builder=worker.builder._replace(
            rows=layout.rows,
            histograms=histograms,
            centres=np.empty((n_counted, objective.n_channels)),
        ),
        source=worker.source._replace(binned=shard.codes),
        criterion=criterion,
    )
    nodes, summaries = np.zeros(len(numbers), NODE), np.zeros((len(numbers), 3, objective.n_values))
    nodes["start"], nodes["end"] = layout.spans[numbers].T
    tally_nodes(worker, nodes, summaries, np.arange(plan.schema.n_features, dtype=np.uint32))
    shape = n_counted, workspace.bin_starts[-1] // workspace.width, workspace.width
    return Tally.of(nodes, summaries, histograms.reshape(shape), objective.n_channels)


def extract(shard: Shard, layout: Layout, numbers: np.ndarray) -> list[Shard]:
    return [shard.take(layout.rows[start:end]) for start, end in layout.spans[numbers]]
