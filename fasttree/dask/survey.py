"""The first pass: agree on columns, classes and bin edges.

Each partition is boiled down to a few of its own rows: a sample for quantiles, and rows that show
every level, every gap and every value of a column that has few. Read by the local code, those rows
give the schema and the exact bins that the whole table would.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from sklearn.base import is_classifier

from fasttree.dask.partitions import check_partition, join, take
from fasttree.data.arrays import check_size
from fasttree.data.bin_edges import BinEdges, draw_sample, sample_size
from fasttree.data.binning import plan_columns
from fasttree.data.columns import title_of
from fasttree.data.dense_encoding import level_bins
from fasttree.data.features import listed_features, read_training_features
from fasttree.data.loading import load_columns
from fasttree.data.sources import feature_names
from fasttree.data.storage import BINNED, FEATURE
from fasttree.data.targets import (
    MAX_CLASSES,
    Targets,
    check_counts,
    class_weight_by_output,
    read_sample_weight,
    read_targets,
    weigh_classes,
)
from fasttree.estimators.base import forget_identifiers
from fasttree.tree.schema import Schema
from fasttree.tree.table import Table

MAX_CODE = 65_535


@dataclass(frozen=True)
class Digest:
    """What some partitions hold."""

    X: Any
    shares: np.ndarray  # the weight that each of these rows stands for in the sample
    has_weight: np.ndarray
    n_rows: int  # that have weight
    extremes: np.ndarray  # the lowest and the highest of each output's numbers that have weight
    class_totals: list[tuple[np.ndarray, np.ndarray]]  # each output's classes and their weights

    def __sizeof__(self) -> int:
        return sizeof(self.X)


@dataclass(frozen=True)
class Plan:
    """How every partition is encoded. All features are binned, each at its own position."""

    owner: str
    criterion: str
    schema: Schema
    features: np.ndarray
    bins: BinEdges
    extremes: Targets  # two rows that give an `Objective` the whole table's units and classes
    class_factors: list[np.ndarray]  # empty without `class_weight`
    n_rows: int

    @property
    def code_type(self) -> type:
        return np.uint8 if self.bins.n_bins.max() <= 255 else np.uint16


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Check a partition's weights. Unlike a whole table's, they may all be zero."""
    if sample_weight is None:
        return None
    if not np.asarray(sample_weight, np.float64).any():
        return np.zeros(n_rows)
    return read_sample_weight(sample_weight, n_rows)


def survey(X: Any, y: Any, sample_weight: Any, estimator: Any, n_sampled: int) -> Digest | None:
    check_partition(X, y, sample_weight)
    n_rows = len(X)
    if n_rows == 0:
        return None
    targets = read_targets(y, n_rows, type(estimator).__name__, classify=is_classifier(estimator))
    weights = read_weights(sample_weight, n_rows)
    has_weight = np.ones(n_rows, bool) if weights is None else weights > 0
    shares = np.ones(n_rows) if weights is None else weights
    if n_rows > n_sampled and has_weight.any():
        drawn = draw_sample(n_rows, weights, n_sampled)
        assert drawn is not None
        shares = np.bincount(drawn, minlength=n_rows) * (shares.sum() / len(drawn))
    class_totals = [
        (classes, np.bincount(labels, weights, len(classes)))
        for classes, labels in zip(targets.classes or [], targets.y.T, strict=False)
    ]
    if estimator.criterion == "poisson":
        check_counts(targets.y.min(), np.inf)  # only the whole table can be all zero
    extremes = _extremes(targets.y[has_weight])
    whole = Digest(X, shares, has_weight, int(has_weight.sum()), extremes, class_totals)
    return _boil_down(whole, estimator)


def merge_digests(found: list[Digest | None], estimator: Any) -> Digest | None:
    digests = [digest for digest in found if digest is not None]
    if not digests:
        return None
    class_totals = []
    for pairs in zip(*(digest.class_totals for digest in digests), strict=True):
        labels, totals = map(np.concatenate, zip(*pairs, strict=True))
        classes, positions = np.unique(labels, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"y has over {MAX_CLASSES:,} classes. Is it a regression target?")
        class_totals.append((classes, np.bincount(positions, totals)))
    whole = Digest(
        join([digest.X for digest in digests]),
        np.concatenate([digest.shares for digest in digests]),
        np.concatenate([digest.has_weight for digest in digests]),
        sum(digest.n_rows for digest in digests),
        _extremes(np.concatenate([digest.extremes for digest in digests])),
        class_totals,
    )
    return _boil_down(whole, estimator)


def _extremes(y: np.ndarray) -> np.ndarray:
    return np.array([y.min(axis=0), y.max(axis=0)]) if len(y) else y


def _boil_down(digest: Digest, estimator: Any) -> Digest:
    X, is_kept = digest.X, digest.shares > 0
    is_frame = isinstance(X, pd.DataFrame)
    names = feature_names(list(X.columns)) if is_frame else None
    listed = listed_features(estimator.categorical_features, X.shape[1], names)
    groups = [
        rows for side in (True, False) if len(rows := np.flatnonzero(digest.has_weight == side))
    ]
    for feature in range(X.shape[1]):
        column = (
            X.iloc[:, feature]
            if is_frame
            else pd.Series(X[:, feature], dtype=X.dtype.newbyteorder("="))
        )
        has_levels = feature in listed or column.dtype.kind not in "biufmM"
        enough = 2 + (MAX_CODE if has_levels else estimator.max_bins)  # too many, even less a gap
        is_kept[column.isna().to_numpy().argmax()] = True
        for rows in groups:
            is_kept[_first_of_each_value(column, rows, enough)] = True
    rows = np.flatnonzero(is_kept)
    return replace(
        digest, X=take(X, rows), shares=digest.shares[rows], has_weight=digest.has_weight[rows]
    )


def _first_of_each_value(column: pd.Series, rows: np.ndarray, enough: int) -> np.ndarray:
    for searched in (rows[: 4 * enough], rows):  # a column of many values shows them early
        values = column if len(searched) == len(column) else column.take(searched)
        firsts = searched[~values.duplicated().to_numpy()]
        if len(firsts) >= enough or len(searched) == len(rows):
            break
    return firsts[:enough]


def make_plan(digest: Digest | None, estimator: Any) -> Plan:
    owner, criterion = type(estimator).__name__, estimator._criterion_name()
    check_size((0,) if digest is None else digest.X.shape, owner)
    assert digest is not None
    read_sample_weight(digest.shares, len(digest.shares))  # refuses weights that are all zero
    schema, table = read_training_features(digest.X, estimator.categorical_features, owner)
    schema, table = forget_identifiers(schema, table, digest.n_rows)
    if schema.names is None:
        columns = np.empty(table.shape[::-1])
        load_columns(table, np.arange(schema.n_features, dtype=np.uint32), columns)
        schema = replace(schema, gaps=tuple(np.flatnonzero(np.isnan(columns).any(axis=1)).tolist()))
    if criterion == "poisson":
        check_counts(digest.extremes.min(), digest.extremes.max())
    extremes = Targets(digest.extremes, [classes for classes, _ in digest.class_totals] or None)
    estimator._directions(schema, extremes)  # refuses bad constraints before the second pass

    class_factors = []
    if estimator.class_weight is not None:
        choices = class_weight_by_output(estimator.class_weight, len(digest.class_totals))
        for choice, (classes, totals) in zip(choices, digest.class_totals, strict=True):
            class_factors.append(weigh_classes(choice, classes, np.arange(len(classes)), totals))
            if not (np.isfinite(class_factors[-1]).all() and class_factors[-1].min() >= 0):
                raise ValueError("class_weight must be finite and not negative.")

    bins = _plan_bins(digest, schema, table, int(estimator.max_bins))
    features = np.zeros(schema.n_features, FEATURE)
    features["storage"], features["position"] = BINNED, np.arange(schema.n_features)
    features["is_categorical"][list(schema.category_sizes())] = True
    features["missing_code"] = bins.n_bins
    return Plan(owner, criterion, schema, features, bins, extremes, class_factors, digest.n_rows)


def _plan_bins(digest: Digest, schema: Schema, table: Table, max_bins: int) -> BinEdges:
    sizes = schema.category_sizes()
    for feature, n_levels in sizes.items():
        if n_levels > MAX_CODE:
            raise ValueError(
                f"{title_of(schema.names, feature)} has more than the {MAX_CODE:,} levels that a "
                "distributed tree takes. Group its rare levels, or drop it."
            )
    bins = BinEdges.allocate(schema.n_features, max([max_bins, *sizes.values()]))
    if sizes:
        counts = np.array(list(sizes.values()))
        bins.update(np.array(list(sizes)), level_bins(counts, int(counts.max())))

    def plan_the_rest(rows: np.ndarray | None, cut: bool) -> np.ndarray:
        rest = np.flatnonzero(bins.n_bins == 0).astype(np.uint32)
        if len(rest):
            options = {"max_bins": max_bins, "max_code": max(255, max_bins), "guess": False}
            bins.update(rest, plan_columns(table, rest, rows, cut=cut, **options))  # type: ignore[arg-type]
        return rest

    plan_the_rest(np.flatnonzero(digest.has_weight), cut=False)
    sample = draw_sample(len(digest.shares), digest.shares, sample_size(digest.n_rows, max_bins))
    bins.is_exact[plan_the_rest(sample, cut=True)] = False
    return bins
