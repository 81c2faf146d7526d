"""Running tasks.

Every task is a pure function of other tasks' results, and nothing is scattered. So the scheduler
can recompute whatever a lost worker held.
"""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import dask
from distributed import Client, Future

FAN_IN = 8


class Cluster:
    """A client, and the size of its cluster when the fit began."""

    def __init__(self, client: Client) -> None:
        client.submit(int, pure=False).result()  # an adaptive cluster starts a worker for a task
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.client = client
        self.n_threads = sum(worker["nthreads"] for worker in workers)
        self.most_threads = max(worker["nthreads"] for worker in workers)
        self.least_memory = min(worker["memory_limit"] or math.inf for worker in workers)

    def submit(self, function: Callable, *arguments: Any, priority: int = 0) -> Future:
        return self.client.submit(function, *arguments, pure=False, priority=priority)

    def map(self, function: Callable, *columns: Sequence, **shared: Any) -> list[Future]:
        return self.client.map(function, *columns, pure=False, **shared)

    def read(self, function: Callable, partitions: list, *shared: Any) -> list[Future]:
        """Make one pass over the source. A partition is freed once `function` has seen it."""
        task = dask.delayed(function, pure=False)
        return self.client.compute([task(*partition, *shared) for partition in partitions])

    def reduce(self, merge: Callable, futures: list[Future], **shared: Any) -> Future:
        """Merge results in an order, and so with a rounding, that placement cannot change."""
        while True:
            groups = [futures[at : at + FAN_IN] for at in range(0, len(futures), FAN_IN)]
            futures = self.map(merge, groups, **shared)
            if len(futures) == 1:
                return futures[0]

    def submit_aloud(self, function: Callable, *arguments: Any) -> Future:
        """Wait for a task, and give its warnings here, where the user sees them."""
        both = self.submit(_record_warnings, function, *arguments)
        result = self.submit(_item, both, 0)
        for message in self.submit(_item, both, 1).result():
            warnings.warn(message, stacklevel=4)
        return result


def for_workers(estimator: Any) -> Any:
    """Return a copy that is silent, and keeps to the one thread that a task has."""
    return copy.copy(estimator).set_params(n_jobs=1, verbose=0)


def _record_warnings(function: Callable, *arguments: Any) -> tuple[Any, list]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments)
    categories = UserWarning, RuntimeWarning
    return result, [each.message for each in caught if issubclass(each.category, categories)]


def _item(pair: tuple, index: int) -> Any:
    return pair[index]
