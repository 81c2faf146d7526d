"""Peak memory and start-up time."""

import contextlib
import tempfile
from pathlib import Path

import joblib

from . import cases
from ._base import SPLITTERS, by_name
from .measures import first_fit_seconds


class Memory:
    """The peak of a process that only reads the data and fits, its imports and X included.

    `setup_cache` runs in a process of its own, so neither compiling nor generating data counts.
    """

    cases = by_name(cases.MEMORY)
    params = [list(cases)]
    param_names = ["case"]

    def setup_cache(self):
        paths = {}
        for name, case in self.cases.items():
            with contextlib.suppress(NotImplementedError):
                case.fit(case.data)
                paths[name] = Path(f"{len(paths)}.joblib").resolve()
                joblib.dump(case.data, paths[name])
        return paths

    def setup(self, paths, name):
        if name not in paths:
            raise NotImplementedError(name)
        self.data = joblib.load(paths[name])

    def peakmem_fit(self, paths, name):
        self.cases[name].fit(self.data)


class Start:
    """The first fit and predict of a process, after its imports."""

    params = [SPLITTERS]
    param_names = ["splitter"]
    unit = "seconds"

    def setup(self, splitter):
        cases.TINY.but(splitter=splitter).estimator(cases.TINY.data)
        self.cache = tempfile.TemporaryDirectory()

    def teardown(self, splitter):
        self.cache.cleanup()

    def track_empty_cache(self, splitter):
        return first_fit_seconds(splitter, self.cache.name)

    def track_later_process(self, splitter):
        first_fit_seconds(splitter, self.cache.name)
        return min(first_fit_seconds(splitter, self.cache.name) for _ in range(2))
