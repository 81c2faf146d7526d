"""The limits that a user sets on a tree. `Workspace` turns them into the kernels' `Rules`."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Limits:
    """Shares of the rows and of the features are already counts."""

    max_depth: int | None = None
    max_leaves: int | None = None
    max_features: int | None = None
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0
    min_impurity_decrease: float = 0.0
    directions: np.ndarray | None = None
    draws_thresholds: bool = False
    keeps_all: bool = False
