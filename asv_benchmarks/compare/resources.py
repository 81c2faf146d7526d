"""The suites on fasttree alone: memory, growth with the rows, and start-up."""

import resource
import tempfile
import tracemalloc
from functools import partial

from asv_benchmarks.benchmarks import cases
from asv_benchmarks.benchmarks.cases import Case
from asv_benchmarks.benchmarks.measures import array_bytes, first_fit_seconds

from .report import Bytes, Ratio, Row, Seconds
from .run import WARM_UP_ROWS, Run, time_fasttree
from .timing import apart
from .trees import Rows


def _peak_resident_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Linux counts in KiB


def _peak_memory(case: Case) -> Row:
    """Measure a fit's peak beyond X and the tree, in a new fork, whose high-water mark is fresh.

    Resident memory misses heap pages that are reused, and allocations count pages that are never
    touched, so the truth lies between the two. Kernels allocate nothing: tracemalloc sees it all.
    """
    data = case.data
    case.fit(data.head(WARM_UP_ROWS))  # a fork maps its libraries' pages anew
    before = _peak_resident_bytes()
    tree = array_bytes(case.fit(data))
    resident = max(_peak_resident_bytes() - before - tree, 0)
    tracemalloc.start()
    case.fit(data)
    allocated = tracemalloc.get_traced_memory()[1] - tree
    return {
        "X": Bytes(data.X.nbytes),
        "tree": Bytes(tree),
        "resident": Bytes(resident),
        "allocated": Bytes(allocated),
        "resident / X": Ratio(resident / data.X.nbytes),
        "allocated / X": Ratio(allocated / data.X.nbytes),
    }


def _memory_columns(case: Case) -> Row:
    return apart("The memory figure", partial(_peak_memory, case), patience=None)


def scale(run: Run) -> Rows:
    for case in run.select(cases.TREES):
        case.fit(case.data)  # compile before the fork
        yield (
            "Exact fit: peak memory beyond X and the tree",
            {"case": case.name} | _memory_columns(case),
        )
    first = None
    for case in run.select(cases.SCALE):
        seconds = time_fasttree(case)[0]
        first = first or seconds
        row = {"case": case.name, "fit": seconds, "times the first": str(Ratio(seconds / first))}
        yield "Many rows: time, and peak memory beyond X and the tree", row | _memory_columns(case)


def startup(run: Run) -> Rows:
    for splitter in ["best", "hist"]:
        if run.only in splitter:
            with tempfile.TemporaryDirectory() as cache:
                cold, *warm = (Seconds(first_fit_seconds(splitter, cache)) for _ in range(3))
            row = {"splitter": splitter, "empty cache": cold, "later process": min(warm)}
            yield "First fit and predict, after imports", row
