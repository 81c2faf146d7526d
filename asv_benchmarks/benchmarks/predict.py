"""Prediction, for all training rows at once and for one row."""

from . import cases
from ._base import Warm, by_name
from .measures import array_bytes


class _Batch(Warm):
    def prepare(self, name):
        self.fit(name)
        self.row = self.data.X[:1]
        self.model.predict(self.row)
        self.model.predict(self.data.X)

    def time_batch(self, name):
        self.model.predict(self.data.X)


class _BatchAndRow(_Batch):
    def time_one_row(self, name):
        self.model.predict(self.row)


class Trees(_BatchAndRow):
    cases = by_name(cases.TREES)


class Frames(_BatchAndRow):
    cases = by_name(cases.FRAMES)


class Forests(_BatchAndRow):
    cases = by_name([*cases.FORESTS, cases.HUNDRED_TREES])

    def track_model_bytes(self, name):
        return array_bytes(self.model)

    track_model_bytes.unit = "bytes"
