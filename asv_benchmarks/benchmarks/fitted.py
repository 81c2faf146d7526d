"""Pruning, explaining and loading."""

from functools import partial

from . import cases
from ._base import Warm, by_name
from .cases import feature


class _Call(Warm):
    """Times the call that `bind` returns."""

    def prepare(self, name):
        self.fit(name)
        self.call = self.bind(self.data.X, self.data.y)
        self.call()

    def time_call(self, name):
        self.call()


class PruningPath(_Call):
    cases = by_name(cases.PATHS)

    def bind(self, X, y):
        return partial(feature("cost_complexity_pruning_path", self.model), X, y)


class Prune(_Call):
    cases = by_name(cases.PATHS)

    def bind(self, X, y):
        return partial(feature("prune", self.model), max_leaves=100)


class CrossValidation(_Call):
    cases = by_name(cases.CROSS_VALIDATED)

    def bind(self, X, y):
        return partial(self.case.but(cv=5).estimator(self.data, suffix="CV").fit, X, y)


class Explain(_Call):
    cases = by_name(cases.EXPLAINED)

    def bind(self, X, y):
        return partial(feature("explain"), self.model, X[: cases.EXPLAINED_ROWS])


class Load(_Call):
    cases = by_name(cases.SAVED)

    def bind(self, X, y):
        path = "model.fasttree"  # asv runs each benchmark in a temporary folder
        feature("save")(self.model, path)
        return partial(feature("load"), path)
