"""The way in: grow one tree on an encoded table."""

from collections.abc import Callable

import numpy as np

from fasttree.data.encoding import Encoding
from fasttree.growth.assemble import assemble
from fasttree.growth.limits import Limits
from fasttree.growth.objective import Objective
from fasttree.growth.schedule import Schedule
from fasttree.growth.workspace import Workspace
from fasttree.tree.tree import Tree


def grow_tree(
    encoding: Encoding,
    objective: Objective,
    weights: np.ndarray | None,
    limits: Limits,
    seed: int,
    *,
    n_threads: int = 1,
    may_consume: bool = False,
    cancelled: np.ndarray | None = None,
    report: Callable[[int], object] | None = None,
) -> Tree:
    """Grow one tree on the rows that have weight.

    With `may_consume`, the encoding serves no other tree and is reordered in place. Growth stops
    soon after `cancelled[0]` is set. `report` hears of rows that have reached their leaves.
    """
    cancelled = np.zeros(1, bool) if cancelled is None else cancelled
    workspace = Workspace(encoding, objective, weights, limits, cancelled, may_consume=may_consume)
    logs = Schedule(workspace, n_threads, report).run(workspace.root(seed))
    if cancelled[0]:
        raise KeyboardInterrupt
    workspace.release_lists()
    return assemble(logs, workspace, n_threads)
