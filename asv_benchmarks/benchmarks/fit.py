"""Whole `fit` calls, warm, with the size and the held-out score of what they grow."""

from dataclasses import replace

from . import cases
from ._base import Warm, by_name
from .measures import count_leaves, held_out_score


class _Fit(Warm):
    def prepare(self, *params):
        self.fit(*params)

    def time_fit(self, *params):
        self.case.fit(self.data)


class _SizedFit(_Fit):
    def track_leaves(self, *params):
        return count_leaves(self.model)

    track_leaves.unit = "leaves"


class Trees(_SizedFit):
    cases = by_name([*cases.TREES, cases.TINY])
    param_names = ["case", "splitter"]


class Float64(_Fit):
    cases = by_name([replace(case, dtype="float64") for case in cases.TREES])


class Variants(_SizedFit):
    cases = by_name(cases.VARIANTS)


class Untuned(_Fit):
    cases = by_name(cases.UNTUNED)
    param_names = ["case", "splitter"]


class Scale(_Fit):
    cases = by_name(cases.SCALE)


class Frames(_Fit):
    cases = by_name(cases.FRAMES)


class Forests(_Fit):
    cases = by_name(cases.FORESTS)
    param_names = ["case", "splitter"]


class ExtraTrees(_Fit):
    cases = by_name(cases.EXTRA_TREES)


class OtherForests(_Fit):
    cases = by_name(cases.OTHER_FORESTS)


class _Score(Warm):
    def prepare(self, *params):
        self.score = held_out_score(self.choose(*params))

    def track_score(self, *params):
        return self.score

    track_score.unit = "accuracy or R²"


class TreeScores(_Score):
    cases = by_name(cases.SCORED)
    param_names = ["case", "splitter"]


class FrameScores(_Score):
    cases = by_name(cases.FRAMES)


class GainRatioScores(_Score):
    cases = by_name([case.but(criterion="gain_ratio") for case in cases.GAIN_RATIO])


class ForestScores(_Score):
    cases = by_name(cases.FORESTS)
    param_names = ["case", "splitter"]
