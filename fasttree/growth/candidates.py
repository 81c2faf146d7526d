"""Every feature's best split of one node, where growth keeps only the winner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fasttree.data.encoding import Encoding
from fasttree.growth.assemble import find_thresholds
from fasttree.growth.builder import OPEN, SEARCH, advance
from fasttree.growth.categorical import choose_levels
from fasttree.growth.limits import Limits
from fasttree.growth.objective import Objective
from fasttree.growth.workspace import Workspace


class Candidate(NamedTuple):
    """A split as a `Tree` would hold it. `gain` and `merit` are in units of impurity."""

    feature: int
    threshold: float
    missing_left: bool
    listed_levels: list[int]
    has_missing: bool
    gain: float
    merit: float
    left_rows: int
    right_rows: int


def find_candidates(
    encoding: Encoding,
    objective: Objective,
    weights: np.ndarray,
    limits: Limits,
    min_leaf_share: float,
    bounds: tuple[float, float],
) -> list[Candidate]:
    """Search the node that holds the rows with weight, within its monotonic `bounds`."""
    limits = replace(
        limits,
        max_features=None,
        max_depth=1,
        max_leaves=None,
        min_leaf_share=min_leaf_share,
        draws_thresholds=False,
        keeps_all=True,
    )
    workspace = Workspace(encoding, objective, weights, limits, np.zeros(1, bool), may_consume=True)
    worker, n_rows = workspace.new_worker(), len(workspace.rows)
    builder = worker.builder
    builder.pending[0], builder.progress["top"] = workspace.root(0)[0], 1
    builder.pending[["floor", "ceiling"]][0] = tuple(bound / objective.y_unit for bound in bounds)
    advance(worker, workspace.new_log(n_rows), OPEN | SEARCH, 0, workspace.n_features, 0, 0)

    splits, weight = builder.candidates[0, : builder.n_candidates[0]], builder.pending[0]["weight"]
    candidates, listed = [], np.empty(workspace.max_levels, np.int32)
    for split, threshold in zip(splits, find_thresholds(splits, encoding).tolist(), strict=True):
        n_listed = choose_levels(worker, 0, split, listed) if np.isnan(threshold) else 0
        candidates.append(
            Candidate(
                int(split.feature),
                threshold,
                bool(split.missing_left),
                sorted(listed[:n_listed].tolist()),
                bool(split.has_missing),
                float(objective.to_user_units(max(split.gain, 0.0) / weight)),
                float(objective.to_user_units(split.merit / weight)),
                int(split.left_rows),
                n_rows - int(split.left_rows),
            )
        )
    return candidates
