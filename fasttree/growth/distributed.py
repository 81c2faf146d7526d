"""The steps of growth that read rows, for a table whose other rows lie elsewhere."""

import numpy as np

from fasttree._jit import kernel
from fasttree._reference import by_reference
from fasttree.growth.histogram import count_node
from fasttree.growth.partition import partition
from fasttree.growth.state import CENTRE, Worker


@kernel
def divide_rows(
    rows: np.ndarray,
    codes: np.ndarray,
    feature: int,
    code_goes_left: np.ndarray,
    goes_left: np.ndarray,
    spare: np.ndarray,
) -> int:
    """Move the `rows` that go left to the front. Return how many they are."""
    for row in rows:
        goes_left[row] = code_goes_left[codes[row, np.uint32(feature)]]
    return partition(rows, goes_left, True, spare)


@kernel
def tally_nodes(
    arrays: Worker, nodes: np.ndarray, summaries: np.ndarray, columns: np.ndarray
) -> None:
    """Summarize `nodes`, and count as many of the first as the builder has histograms for."""
    worker = by_reference(arrays)
    builder = worker.builder
    for at in range(len(nodes)):
        node = nodes[at]
        if node.start == node.end:
            continue
        rows = builder.rows[node.start : node.end]
        worker.criterion.summarize(rows, summaries[at], node, worker.scratch)
        if at < len(builder.histograms):
            for channel in range(builder.centres.shape[1]):
                builder.centres[at, channel] = summaries[at, CENTRE, channel]
            count_node(worker, node, at, columns, 1.0)
