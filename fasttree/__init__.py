"""Fast decision trees and forests with scikit-learn's interface."""

from fasttree import impurity
from fasttree.estimators.candidates import split_candidates
from fasttree.estimators.cv import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from fasttree.estimators.explanation import explain
from fasttree.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fasttree.estimators.persistence import load, save
from fasttree.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from fasttree.export.dot import export_graphviz
from fasttree.export.plot import plot_tree
from fasttree.export.rules import export_rules
from fasttree.export.scikit_learn import to_sklearn
from fasttree.export.sql import export_sql
from fasttree.export.text import export_text
from fasttree.tree.tree import Tree

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Tree",
    "explain",
    "export_graphviz",
    "export_rules",
    "export_sql",
    "export_text",
    "impurity",
    "load",
    "plot_tree",
    "save",
    "split_candidates",
    "to_sklearn",
]
