"""Classifying and regressing: how leaf values become predictions, for trees and forests alike."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import metadata_routing
from sklearn.utils._param_validation import Hidden, StrOptions

from fasttree.growth.objective import CLASS_CRITERIA, NUMBER_CRITERIA

CLASSIFIER_CONSTRAINTS: dict = {
    "criterion": [StrOptions(set(CLASS_CRITERIA))],
    "class_weight": [dict, list, StrOptions({"balanced"}), None],
}
REGRESSOR_CONSTRAINTS: dict = {
    "criterion": [StrOptions(set(NUMBER_CRITERIA)), Hidden(StrOptions({"friedman_mse"}))],
}


class Classifying(ClassifierMixin):
    """Needs `_values(X)`, of shape (n_rows, n_outputs, max_n_classes), and `_likeliest(X)`."""

    __metadata_request__predict = {"check_input": metadata_routing.UNUSED}
    __metadata_request__predict_proba = {"check_input": metadata_routing.UNUSED}

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return each row's likeliest class; a column for each output if there are several."""
        likeliest = self._likeliest(X)
        if self.n_outputs_ == 1:
            return self.classes_.take(likeliest.ravel())
        pairs = zip(self.classes_, likeliest.T, strict=True)
        return np.column_stack([classes[positions] for classes, positions in pairs])

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return class shares in the order of `classes_`; a list of arrays for several outputs."""
        values = self._values(X)
        if self.n_outputs_ == 1:
            return values[:, 0]
        return [values[:, output, :count] for output, count in enumerate(self.n_classes_)]

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressing(RegressorMixin):
    """Needs `_values(X)`, of shape (n_rows, n_outputs, 1)."""

    __metadata_request__predict = {"check_input": metadata_routing.UNUSED}

    class_weight = None

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return each row's predicted number; a column for each output if there are several."""
        values = self._values(X)
        return values.ravel() if self.n_outputs_ == 1 else values[:, :, 0]

    def _keep_parameters(self, parameters: dict[str, Any]) -> None:
        super()._keep_parameters(parameters)
        if isinstance(self.criterion, str) and self.criterion == "friedman_mse":  # type: ignore[has-type]
            self.criterion = "squared_error"
            message = 'criterion="friedman_mse" is deprecated; "squared_error" grows the same tree.'
            warnings.warn(message, FutureWarning, stacklevel=3)
