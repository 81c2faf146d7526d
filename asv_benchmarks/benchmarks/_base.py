"""What the asv benchmarks have in common."""

import abc
import warnings
from functools import lru_cache

from .cases import Case
from .datasets import PROFILE

SPLITTERS = ["best", "hist"]


def by_name(cases: list[Case]) -> dict[str, Case]:
    return {case.name: case for case in cases if PROFILE != "quick" or not case.large}


@lru_cache(maxsize=1)
def _warm_up(benchmark: "Warm", *params: str) -> None:
    warnings.simplefilter("ignore", UserWarning)  # such as those on unseen levels
    benchmark.prepare(*params)


class Warm(abc.ABC):
    """A benchmark whose `prepare` runs once a process, and compiles all that is then timed.

    asv calls `setup` before every sample. It skips a benchmark whose `setup` raises
    NotImplementedError, as `cases.feature` and `Case.estimator` do for a missing feature.
    """

    cases: dict[str, Case] = {}
    param_names = ["case"]
    repeat = (3, 10, 3.0)  # least and most samples a round, and the seconds after which to stop
    warmup_time = 0

    def __init_subclass__(cls) -> None:
        cls.params = [list(cls.cases), SPLITTERS][: len(cls.param_names)]

    def setup(self, *params: str) -> None:
        _warm_up(self, *params)

    def choose(self, name: str, splitter: str | None = None) -> Case:
        return self.cases[name].but(splitter=splitter) if splitter else self.cases[name]

    def fit(self, *params: str) -> None:
        """Set `case`, `data` and the fitted `model`."""
        self.case = self.choose(*params)
        self.data = self.case.data
        self.model = self.case.fit(self.data)

    @abc.abstractmethod
    def prepare(self, *params: str) -> None: ...
