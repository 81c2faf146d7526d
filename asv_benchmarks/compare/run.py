"""One invocation of the comparison: which cases it covers, and the fits it has made."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from asv_benchmarks.benchmarks.cases import Case

from .peers import Peer, sklearn_module
from .report import Row, Seconds
from .timing import apart, best_time

WARM_UP_ROWS = 200


def time_fasttree(case: Case) -> tuple[Seconds, Any]:
    data = case.data
    case.fit(data)  # on all rows, since the kernels to compile depend on the table's size
    return best_time(lambda: case.fit(data))


def time_peer(case: Case, fit: Callable[[Case, Any], Any]) -> tuple[Seconds, Any]:
    data = case.data
    fit(case, data.head(min(WARM_UP_ROWS, len(data.y) // 4)))
    return best_time(lambda: fit(case, data))


def time_sklearn(case: Case) -> tuple[Seconds, Any]:
    return time_peer(case, lambda case, data: case.fit(data, sklearn_module(case)))


@dataclass
class Run:
    only: str = ""
    with_peers: bool = True
    _sklearn_fits: dict[Case, tuple[Seconds, Any]] = field(default_factory=dict)

    def select(self, cases: Iterable[Case]) -> Iterator[Case]:
        for case in cases:
            if self.only.lower() in case.name.lower():
                print(case.name, file=sys.stderr)
                yield case

    def sklearn_tree(self, case: Case) -> tuple[Seconds, Any]:
        """Return scikit-learn's time and tree, which several suites share."""
        if case not in self._sklearn_fits:
            self._sklearn_fits[case] = time_sklearn(case)
        return self._sklearn_fits[case]

    def peer_tree(self, case: Case, peer: Peer) -> Row:
        """Return a peer's "seconds" and "leaves", or nothing if it is absent."""

        def measure() -> Row:
            seconds, model = time_peer(case, peer.fit)
            return {"seconds": seconds, "leaves": peer.count_leaves(model)}

        return apart(peer.name, measure)
