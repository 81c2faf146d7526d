"""Which rows each tree of a forest learns from, and with what weight."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fasttree.data.targets import Targets, apply_class_weight


@dataclass(frozen=True)
class Bagging:
    """Draws a tree's rows from its seed alone, so no sample needs to be stored."""

    n_rows: int
    n_draws: int | None  # None without bootstrap
    weights: np.ndarray | None
    balances_samples: bool = False

    @classmethod
    def plan(cls, forest: Any, targets: Targets, sample_weight: np.ndarray | None) -> "Bagging":
        n_rows, max_samples = len(targets.y), forest.max_samples
        per_sample = forest.bootstrap and forest.class_weight == "balanced_subsample"
        class_weight = None if per_sample else forest.class_weight
        weights = apply_class_weight(class_weight, targets, sample_weight)
        if weights is not None and weights is sample_weight:
            weights = weights.copy()  # the caller's array may change later
        if not forest.bootstrap:
            return cls(n_rows, None, weights)
        if max_samples is None or isinstance(max_samples, Integral):
            return cls(n_rows, int(max_samples or n_rows), weights, per_sample)
        total = n_rows if weights is None else weights.sum()
        n_draws = max(int(max_samples * total), 1)
        if n_draws < max(10, n_rows ** (1 / 3)):
            measure = "number of samples" if weights is None else "total sum of sample weights"
            warnings.warn(
                f"Using the fractional value {max_samples=} when the {measure} is {total} results "
                f"in a low number ({n_draws}) of bootstrap samples. Pass a whole number instead.",
                stacklevel=4,
            )
        return cls(n_rows, n_draws, weights, per_sample)

    def rows(self, seed: int) -> np.ndarray:
        """Return the tree's rows, each as often as it was drawn."""
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        generator = np.random.default_rng(seed)
        if self.weights is None:
            return generator.integers(self.n_rows, size=self.n_draws, dtype=np.int32)
        ends = np.cumsum(self.weights / self.weights.max())
        places = np.sort(generator.random(self.n_draws)) * ends[-1]
        return np.searchsorted(ends, places, side="right").astype(np.int32)

    def tree_weights(self, seed: int, targets: Targets) -> np.ndarray | None:
        if self.n_draws is None:
            return self.weights
        counts = np.bincount(self.rows(seed), minlength=self.n_rows).astype(np.float64)
        return apply_class_weight("balanced", targets, counts) if self.balances_samples else counts

    def out_of_bag(self, seed: int) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.rows(seed), minlength=self.n_rows) == 0)
