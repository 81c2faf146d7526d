"""`save` and `load`: a fitted estimator as a document of plain values, and back."""

import os
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils._param_validation import validate_parameter_constraints

from fasttree.data.arrays import MAX_ROWS
from fasttree.estimators import cv, forests, trees
from fasttree.estimators.bagging import Bagging
from fasttree.estimators.ensemble import BaseForest
from fasttree.estimators.pruning import description_of
from fasttree.export.soundness import check_schema, check_trees, is_count, require
from fasttree.export.storage import read_file, write_file
from fasttree.export.values import NotSaved, UnsavableError, decode, encode
from fasttree.export.view import check_model

ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        trees.DecisionTreeClassifier,
        trees.DecisionTreeRegressor,
        trees.ExtraTreeClassifier,
        trees.ExtraTreeRegressor,
        cv.DecisionTreeClassifierCV,
        cv.DecisionTreeRegressorCV,
        forests.RandomForestClassifier,
        forests.RandomForestRegressor,
        forests.ExtraTreesClassifier,
        forests.ExtraTreesRegressor,
    )
}
# What reading a document of the wrong shape or types can raise.
_MALFORMED = (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted tree or forest to one file that holds no pickle and no code.

    The file appears whole or not at all. A parameter that is code, such as a callable scorer, is
    left out with a warning: the loaded model predicts the same, and needs it set again to refit.
    """
    check_model(model)
    if ESTIMATORS.get(type(model).__name__) is not type(model):
        raise TypeError(
            f"A model file holds no code, so it cannot hold the subclass {type(model).__name__}."
        )
    document = _to_document(model)
    _from_document(document)  # never replace a good file with one that would not load
    write_file(path, *encode(document))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator that `save` wrote to `path`.

    Raises
    ------
    ValueError
        If the file is no model file, is truncated, altered or unsound, or is of a newer format.
    """
    name = os.fspath(path)
    try:
        return _from_document(decode(*read_file(path)))
    except ValueError as error:
        raise ValueError(f"Cannot load {name!r}: {error}") from error
    except _MALFORMED as error:
        raise ValueError(f"Cannot load {name!r}: its header is malformed ({error!r})") from error


def _to_document(model: Any) -> dict[str, Any]:
    parameters = model.get_params(deep=False)
    attributes = {name: value for name, value in vars(model).items() if _is_fitted_name(name)}
    document = {"class": type(model).__name__, "parameters": _savable(parameters)}
    if isinstance(model, BaseForest):
        attributes["bagging_"] = asdict(attributes["bagging_"])
        attributes["estimators_"] = _to_members(model.estimators_)
    return document | {"attributes": attributes}


def _to_members(estimators: list) -> list[list]:
    """Each of a forest's trees lists only the parameters that differ from the tree before."""
    members, before = [], {}  # type: ignore[var-annotated]
    for estimator in estimators:
        parameters = estimator.get_params(deep=False)
        changes = {
            name: value
            for name, value in parameters.items()
            if name not in before or value is not before[name]
        }
        members.append([_savable(changes), estimator.max_features_, estimator.tree_])
        before = parameters
    return members


def _savable(parameters: dict[str, Any]) -> dict[str, Any]:
    savable = dict(parameters)
    for name, value in parameters.items():
        try:
            encode(value)
        except UnsavableError:
            savable[name] = NotSaved(getattr(value, "__name__", type(value).__name__))
            warnings.warn(
                f"The parameter {name} is not saved, as a model file holds no code. The loaded "
                f"model predicts the same; set its {name} again before a refit.",
                stacklevel=4,
            )
    return savable


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _from_document(document: dict[str, Any]) -> Any:
    kind, attributes = ESTIMATORS[document["class"]], dict(document["attributes"])
    model = kind(**_checked(kind, document["parameters"]))
    require(
        all(_is_fitted_name(name) and not hasattr(kind, name) for name in attributes),
        "an attribute is not one that a fit sets",
    )
    model._set_fitted(attributes)
    n_classes = _check_description(model)
    if isinstance(model, BaseForest):
        require("tree_" not in attributes, "a forest has no tree of its own")
        model.bagging_ = _checked_bagging(Bagging(**attributes["bagging_"]))
        model.estimators_ = _from_members(model, attributes["estimators_"])
    else:
        require("estimators_" not in attributes, "a single tree has no estimators")
    members = getattr(model, "estimators_", [model])
    check_trees([member.tree_ for member in members], model.schema_, n_classes)
    return model


def _from_members(forest: BaseForest, members: list[list]) -> list:
    require(len(members) > 0, "the forest has no trees")
    kind, description = forest._tree_class, description_of(forest)
    estimators, parameters = [], {}  # type: ignore[var-annotated]
    for changes, max_features, tree in members:
        parameters |= _checked(kind, changes)
        estimators.append(kind(**parameters))
        estimators[-1]._set_fitted(description | {"max_features_": max_features, "tree_": tree})
    return estimators


def _checked(kind: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    saved = {name: value for name, value in parameters.items() if not isinstance(value, NotSaved)}
    validate_parameter_constraints(kind._parameter_constraints, saved, kind.__name__)
    return parameters


def _check_description(model: Any) -> list[int]:
    """Check that the attributes agree on what went in, and return each output's classes' count."""
    schema, names = model.schema_, getattr(model, "feature_names_in_", None)
    check_schema(schema)
    require(
        is_count(model.n_features_in_, schema.n_features, schema.n_features)
        and schema.names == (None if names is None else tuple(names)),
        "the model's features are not its schema's",
    )
    tree = model.estimators_[0][-1] if isinstance(model, BaseForest) else model.tree_
    n_outputs = len(tree.n_classes)  # which, unlike a bare number, the file's size bounds
    require(is_count(model.n_outputs_, max(1, n_outputs), n_outputs), "n_outputs_ is wrong")
    if not is_classifier(model):
        return [1] * n_outputs
    classes = [model.classes_] if n_outputs == 1 else model.classes_
    n_classes = [len(labels) for labels in classes]
    require(
        all(isinstance(labels, np.ndarray) and labels.ndim == 1 for labels in classes)
        and min(n_classes) > 0
        and np.array_equal(model.n_classes_, n_classes[0] if n_outputs == 1 else n_classes),
        "the classes are malformed",
    )
    return n_classes


def _checked_bagging(bagging: Bagging) -> Bagging:
    require(
        is_count(bagging.n_rows, 1, MAX_ROWS)
        and (bagging.n_draws is None or is_count(bagging.n_draws, 1, MAX_ROWS))
        and (bagging.weights is None or bagging.weights.shape == (bagging.n_rows,)),
        "the forest's sampling is malformed",
    )
    return bagging
