"""Pruning a fitted tree estimator without growing it again."""

import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch, check_scalar

from fasttree.data.targets import Targets, apply_class_weight, read_sample_weight, read_targets
from fasttree.estimators.base import BaseModel
from fasttree.tree.losses import squared_losses
from fasttree.tree.pruning import CostPath, prune_by_loss, pruning_path
from fasttree.tree.tree import Tree

if TYPE_CHECKING:
    from fasttree.estimators.trees import BaseTree

DESCRIPTION = (
    "schema_",
    "n_features_in_",
    "feature_names_in_",
    "n_outputs_",
    "classes_",
    "n_classes_",
    "max_features_",
)


def description_of(model: BaseModel) -> dict[str, Any]:
    """Return the fitted attributes that say what went in, which any subtree shares."""
    return {name: value for name, value in vars(model).items() if name in DESCRIPTION}


class Pruning:
    """The pruning methods of a `BaseTree`."""

    def cost_complexity_pruning_path(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a whole tree, leaving this model as it is, and return the steps of its pruning.

        Returns
        -------
        path : Bunch
            `ccp_alphas`, strictly increasing from 0, and the leaves' total `impurities` at each.
        """
        whole = self._unfitted().set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(whole.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def prune(
        self: Any, ccp_alpha: float | None = None, *, max_leaves: int | None = None
    ) -> "BaseTree":
        """Return a copy cut back by cost and complexity. Give one of the two arguments.

        Parameters
        ----------
        ccp_alpha : float, optional
            The copy equals a fit with this `ccp_alpha`.
        max_leaves : int, optional
            The copy is the largest tree on the pruning path with no more leaves than this.
        """
        tree, pruned = self._fitted_tree(), self._unfitted()
        if (ccp_alpha is None) == (max_leaves is None):
            raise ValueError("prune takes exactly one of ccp_alpha and max_leaves.")
        path = CostPath(tree)
        if ccp_alpha is None:
            check_scalar(max_leaves, "max_leaves", Integral, min_val=1)
            alphas = path.steps()
            ccp_alpha = max(pruned.ccp_alpha, alphas[path.n_leaves(alphas) <= max_leaves][0].item())
        elif not np.isfinite(check_scalar(ccp_alpha, "ccp_alpha", Real, min_val=0)):
            raise ValueError(f"ccp_alpha must be finite, not {ccp_alpha}.")
        elif ccp_alpha < pruned.ccp_alpha:
            raise ValueError(
                f"This tree is already pruned with ccp_alpha={pruned.ccp_alpha}, and {ccp_alpha} "
                "would need branches that are gone. Prune a tree fitted with ccp_alpha=0."
            )
        pruned.ccp_alpha = ccp_alpha
        pruned._set_fitted(description_of(self) | {"tree_": path.subtree(ccp_alpha)})
        return pruned

    def prune_on(self: Any, X_val: Any, y_val: Any, sample_weight: Any = None) -> "BaseTree":
        """Return a copy without the branches that do not lower the loss on validation data.

        The loss is the Brier score or the squared error, weighted by `sample_weight` and by the
        model's `class_weight`. Leaves keep the values that they learned in training.
        """
        tree: Tree = self._fitted_tree()
        leaves, classify = self.apply(X_val), is_classifier(self)
        targets = read_targets(y_val, len(leaves), type(self).__name__, classify=classify)
        if targets.y.shape[1] != tree.n_outputs:
            raise ValueError(
                f"y_val has {targets.y.shape[1]} outputs, but the model has {tree.n_outputs}."
            )
        weights = read_sample_weight(1.0 if sample_weight is None else sample_weight, len(leaves))
        if classify:
            classes = [self.classes_] if tree.n_outputs == 1 else self.classes_
            targets, is_known = _recode(targets, classes)
            weights = apply_class_weight(self.class_weight, targets, weights * is_known)
        assert weights is not None
        losses = squared_losses(tree, leaves, targets.y, weights, classify)
        pruned = self._unfitted()
        pruned._set_fitted(description_of(self) | {"tree_": prune_by_loss(tree, losses)})
        return pruned

    def _unfitted(self) -> Any:
        """Return a new estimator with a `ccp_alpha`, and with this one's parameters."""
        return clone(self)


def _recode(targets: Targets, classes: list[np.ndarray]) -> tuple[Targets, np.ndarray]:
    """Return labels as positions in a model's `classes`, and which rows have only such labels."""
    assert targets.classes is not None
    columns, unseen = [], []
    for known, found, labels in zip(classes, targets.classes, targets.y.T, strict=True):
        position = {label: index for index, label in enumerate(known)}
        columns.append(np.array([position.get(label, -1) for label in found])[labels])
        unseen += found[[label not in position for label in found]].tolist()
    positions = np.column_stack(columns)
    is_known = positions.min(axis=1) >= 0
    if unseen:
        message = f"y_val holds labels that are not among the model's classes_: {unseen[:10]}."
        if not is_known.any():
            raise ValueError(message)
        warnings.warn(f"{message} Their rows are left out.", stacklevel=3)
    return Targets(np.maximum(positions, 0), classes), is_known
