"""Python threads for kernels that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

from joblib import effective_n_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

# Starting a thread costs about as much as touching this many cells of a table.
CELLS_PER_THREAD = 100_000


def threads_worth_starting(n_jobs: int | None, n_cells: float) -> int:
    most = int(n_cells // CELLS_PER_THREAD)
    return min(effective_n_jobs(n_jobs), most) if most > 1 else 1


def even_spans(n_items: int, n_spans: int) -> list[tuple[int, int]]:
    """Cut `range(n_items)` into at most `n_spans` non-empty `(start, stop)` pairs."""
    n_spans = max(1, min(n_items, n_spans))
    return list(pairwise(n_items * span // n_spans for span in range(n_spans + 1)))


def wait_for(future: Future[Result]) -> Result:
    """Wake now and then: Ctrl-C does not end a wait if another thread received the signal."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Map in order. After an error or Ctrl-C no further item starts.

    Threads live for one call, so none is lost in a `fork` or shared between callers.
    """
    items = list(items)
    if min(n_threads, len(items)) <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(n_threads)
    try:
        return [wait_for(future) for future in [pool.submit(function, item) for item in items]]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
