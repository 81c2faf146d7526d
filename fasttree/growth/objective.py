"""From a criterion's name, targets and weights to the criterion tuple that kernels take."""

from functools import lru_cache
from typing import Any

import numpy as np

from fasttree._jit import readonly
from fasttree.data.rank_matrix import ranks_by_row
from fasttree.data.ranking import rank_columns
from fasttree.data.targets import Targets
from fasttree.growth import criteria
from fasttree.growth.criteria import AbsoluteError, Medians

CLASS_CRITERIA: dict[str, Any] = {
    "gini": criteria.Gini,
    "entropy": criteria.Entropy,
    "log_loss": criteria.Entropy,
    "gain_ratio": criteria.Entropy,
}
NUMBER_CRITERIA: dict[str, Any] = {
    "squared_error": criteria.SquaredErrors,
    "absolute_error": AbsoluteError,
    "poisson": criteria.Poisson,
}
_NO_WEIGHTS = readonly(np.ones(1))
_NO_TABLE = readonly(np.zeros(0))
MAX_TABLE_SIZE = 1 << 22


def safe_unit(magnitude: float) -> float:
    """Return 1, or a power of two that keeps products of such numbers within float64's range."""
    is_safe = magnitude == 0 or 2.0**-60 < magnitude < 2.0**60
    return 1.0 if is_safe else 2.0 ** (int(np.frexp(magnitude)[1]) - 1)


class Objective:
    """One criterion on one set of targets. Trees that differ only in weights share it."""

    def __init__(self, name: str, targets: Targets, weights: np.ndarray | None = None) -> None:
        y, self.n_classes = targets.y, targets.n_classes
        n_outputs, max_classes = y.shape[1], int(self.n_classes.max())
        self.name, self.kind = name, (CLASS_CRITERIA | NUMBER_CRITERIA)[name]
        self.n_values = self.n_channels = n_outputs * max_classes
        self.scale, self.y_unit = 1 / n_outputs, 1.0
        if targets.classes is None:
            counted = y if weights is None else y[weights > 0]
            self.y_unit = safe_unit(max(counted.max(), -counted.min()))
            with np.errstate(over="ignore"):  # only rows without weight can overflow
                y = y if self.y_unit == 1 else y / self.y_unit
            if self.kind is criteria.SquaredErrors and n_outputs == 1:
                self.kind = criteria.SquaredError
        elif self.kind is criteria.Gini and self.n_classes.tolist() == [2]:
            self.kind, self.n_channels, self.scale = criteria.TwoClassGini, 1, 2.0
            y = y.astype(np.uint8)
        elif n_outputs > 1:
            y = y + max_classes * np.arange(n_outputs, dtype=np.uint32)
        if self.kind is criteria.Entropy:
            self.scale /= np.log(2)
        if self.kind is criteria.Poisson:
            self.least_target = _least_positive(y)
        if self.kind is AbsoluteError:
            lists = np.array(y.T, order="C")
            rank_columns(lists)
            self.y_ranks = ranks_by_row(lists.view(np.int64))
        self.y, self.y_shape = readonly(y.ravel()), y.shape if n_outputs > 1 else y.shape[:1]

    def to_user_units(self, impurity: Any, power: int = 1) -> Any:
        """Undo `y_unit` in an impurity; with a `power` of -1, apply it."""
        n_factors = 2 if self.name == "squared_error" else 1
        for _ in range(n_factors if self.y_unit != 1 else 0):
            with np.errstate(over="ignore", under="ignore"):
                impurity = impurity * np.float64(self.y_unit) ** power
        return impurity

    def width(self, is_weighted: bool) -> int:
        return 1 + is_weighted + self.n_channels

    def criterion(self, weights: np.ndarray | None) -> criteria.Criterion:
        """Return a criterion for one thread."""
        extra: Any = ()
        if self.kind is criteria.Entropy:
            extra = _entropy_table(self.y_shape[0], weights)
        elif self.kind is criteria.Poisson:
            lightest = 1.0 if weights is None else _least_positive(weights)
            extra = self.least_target * lightest / 2
        elif self.kind is AbsoluteError:
            extra = Medians.allocate(self.y_ranks)
        is_weighted = weights is not None
        return self.kind(
            self.y,
            self.y_shape,
            _NO_WEIGHTS if weights is None else readonly(weights),
            -int(is_weighted),
            1 + is_weighted,
            self.width(is_weighted),
            self.scale,
            np.zeros(1, criteria.CURRENT)[0],
            np.zeros(self.n_channels, np.uint32),
            *np.zeros((5, self.n_channels)),
            extra,
        )


def _least_positive(numbers: np.ndarray) -> float:
    return float(np.min(numbers, where=numbers > 0, initial=numbers.max()))


def _entropy_table(n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    total = n_rows if weights is None else weights.sum()
    if total >= min(MAX_TABLE_SIZE, 16 * n_rows):
        return _NO_TABLE
    if weights is not None and not np.array_equal(weights, np.floor(weights)):
        return _NO_TABLE
    return _tabulate(1 << int(total).bit_length())


@lru_cache(maxsize=1)
def _tabulate(size: int) -> np.ndarray:
    counts = np.arange(size, dtype=np.float64)
    return readonly(counts * np.log(np.maximum(counts, 1)))
