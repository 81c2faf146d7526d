"""Adding up what several shards know of the same nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import kl_div

from fasttree.growth import criteria
from fasttree.growth.objective import Objective
from fasttree.growth.state import CENTRE, TOTAL, VALUE


@dataclass(frozen=True)
class Tally:
    """Each array has a row for each node. Totals and bins are sums about the node's `centre`."""

    weight: np.ndarray
    loss: np.ndarray
    tolerance: np.ndarray
    is_pure: np.ndarray
    value: np.ndarray
    total: np.ndarray
    centre: np.ndarray
    histograms: np.ndarray  # (first nodes, bins, width)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    @classmethod
    def of(
        cls, nodes: np.ndarray, summaries: np.ndarray, histograms: np.ndarray, n_channels: int
    ) -> "Tally":
        sums = summaries[:, TOTAL, :n_channels], summaries[:, CENTRE, :n_channels]
        facts = nodes["weight"], nodes["loss"], nodes["tolerance"], nodes["is_pure"] != 0
        return cls(*facts, summaries[:, VALUE], *sums, histograms)


def recentred(bins: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return histograms about centres that lie `shift` below their own."""
    if not shift.any():
        return bins
    sums_at, moved = bins.shape[-1] - shift.shape[-1], bins.copy()
    moved[..., sums_at:] += bins[..., sums_at - 1 : sums_at] * shift[..., np.newaxis, :]
    return moved


def merge_tallies(tallies: list[Tally], objective: Objective) -> Tally:
    """Take sums about the heaviest part's centre: it is near the mean, and keeps counts whole."""

    def stacked(name: str) -> Any:
        return np.array([getattr(tally, name) for tally in tallies])

    weights, centres, totals, values = map(stacked, ("weight", "centre", "total", "value"))
    heaviest = weights.argmax(axis=0), np.arange(weights.shape[1])
    centre, weight, is_absent = centres[heaviest], weights.sum(axis=0), weights == 0
    shifts = np.where(is_absent[..., np.newaxis], 0.0, centres - centre)
    totals = totals + weights[..., np.newaxis] * shifts
    total = totals.sum(axis=0)
    offset, offsets = _per_weight(total, weight), _per_weight(totals, weights)

    # A node's loss is its parts' losses, plus the divergence of their means from its own.
    if objective.kind in (criteria.Entropy, criteria.Poisson):  # whose centre is zero
        divergences = kl_div(offsets, offset)
    else:
        divergences = (offsets - offset) ** 2
    between = np.maximum((weights * divergences.sum(axis=2)).sum(axis=0) * objective.scale, 0.0)
    agrees = stacked("is_pure") & (values == values[heaviest]).all(axis=2)
    is_pure = (agrees | is_absent).all(axis=0)
    value = centre + offset
    if objective.kind is criteria.TwoClassGini:
        value = np.column_stack([(1 - centre) - offset, value])

    n_counted = len(tallies[0].histograms)
    histograms = np.zeros(tallies[0].histograms.shape)
    for tally, shift in zip(tallies, shifts, strict=True):
        histograms += recentred(tally.histograms, shift[:n_counted])
    return Tally(
        weight,
        np.where(is_pure, 0.0, stacked("loss").sum(axis=0) + between),
        stacked("tolerance").sum(axis=0) + criteria.TIE_TOLERANCE * between,
        is_pure,
        np.where(is_pure[:, np.newaxis], values[heaviest], value),
        total,
        centre,
        histograms,
    )


def _per_weight(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return totals / np.where(weights > 0, weights, 1.0)[..., np.newaxis]
