"""The words and colour of each node's box, for DOT and matplotlib alike."""

import colorsys
import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasttree.export.conditions import FEW_LEVELS, Wording
from fasttree.export.view import (
    TreeView,
    Visit,
    bracketed,
    check_counts,
    counted,
    one_or_list,
    rounded,
)

CUT_COLOUR = "#C0C0C0"


def class_colour(position: int, n_classes: int, strength: float = 1.0) -> str:
    """Return one of `n_classes` evenly spaced hues, faded towards white as `strength` falls."""
    hue = int(25 + 360 * position / n_classes) % 360
    channels = [int(255 * channel) for channel in colorsys.hsv_to_rgb(hue / 360, 0.75, 0.9)]
    return "#" + bytes(round(255 - strength * (255 - channel)) for channel in channels).hex()


def picture_view(model: Any, feature_names: Any, class_names: Any) -> TreeView:
    """Name features and classes as pictures do, where `class_names` may also be a bool."""
    is_switch = isinstance(class_names, bool)
    view = TreeView(model, feature_names, None if is_switch else class_names, unnamed="x[{}]")
    if class_names is True:
        view.class_names = [[f"y[{i}]" for i in range(len(classes))] for classes in view.classes]
    elif class_names is None or class_names is False:
        view.class_names = []
    return view


@dataclass
class Boxes:
    """What a picture shows of each node. The middle fields are `plot_tree`'s parameters."""

    view: TreeView
    max_depth: int | None
    label: str
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int | None
    line_width: int
    at_most: str = "<="

    def __post_init__(self) -> None:
        check_counts(max_depth=self.max_depth, precision=self.precision)
        if self.label not in ("all", "root", "none"):
            raise ValueError(f"label must be 'all', 'root' or 'none', got {self.label!r}.")

    def visits(self) -> list[Visit]:
        return list(self.view.walk(None if self.max_depth is None else self.max_depth + 1))

    def is_cut(self, visit: Visit) -> bool:
        """Tell whether a box stands for a whole subtree that lies below `max_depth`."""
        return self.max_depth is not None and visit.depth > self.max_depth

    def lines(self, visit: Visit) -> list[str]:
        if self.is_cut(visit):
            return ["(...)", counted(visit.n_leaves, "leaf", "leaves")]
        node = visit.node
        is_titled = self.label == "all" or (self.label == "root" and node == 0)
        lines = [f"node #{node}" if is_titled else f"#{node}"] if self.node_ids else []
        if not self.view.is_leaf(node):
            lines += self._question(node)
        lines += [f"{title} = {text}" if is_titled else text for title, text in self._facts(node)]
        wrapper = textwrap.TextWrapper(
            self.line_width, break_long_words=False, break_on_hyphens=False
        )
        return [part for line in lines for part in wrapper.wrap(line)]

    def _question(self, node: int) -> list[str]:
        feature = int(self.view.tree.feature[node])
        column, (left, _) = self.view.schema.column(feature), self.view.branches(node)
        wording = Wording(max_levels=FEW_LEVELS, at_most=self.at_most)
        question = wording.describe(left, self.view.name(feature), column, say_missing=False)
        if self.view.schema.had_missing(feature) and not left.asks_only_if_missing:
            return [question, f"if missing: {left.missing}"]
        return [question]

    def _facts(self, node: int) -> list[tuple[str, str]]:
        view, tree = self.view, self.view.tree
        facts = []
        if self.impurity:
            # The gain ratio ranks splits; what it leaves in a node is the entropy.
            title = view.model.criterion.replace("gain_ratio", "entropy")
            facts.append((title, rounded(tree.impurity[node], self.precision)))
        rows = tree.n_node_samples[node]
        share = f"{100 * rows / tree.n_node_samples[0]:.1f}%"
        facts.append(("samples", share if self.proportion else str(rows)))
        value = one_or_list([self._value(node, values) for values in view.values(node)])
        facts.append(("weighted value" if view.is_weighted else "value", value))
        if view.class_names:
            facts.append(("class", one_or_list(view.predicted_names(node))))
        return facts

    def _value(self, node: int, values: np.ndarray) -> str:
        if not self.view.classes:
            return rounded(values[0], self.precision)
        if not self.proportion:
            values = values * self.view.tree.weighted_n_node_samples[node]
            if np.allclose(values, values.round(), rtol=1e-12, atol=0):
                return bracketed([f"{count:.0f}" for count in values])
        return bracketed([rounded(value, self.precision) for value in values])

    def colour(self, visit: Visit) -> str:
        """Shade by the leading class's margin, by the value, or (several outputs) by purity."""
        if self.is_cut(visit):
            return CUT_COLOUR
        if not self.view.classes or self.view.tree.n_outputs > 1:
            return class_colour(0, 1, self._strengths[visit.node])
        shares = self.view.tree.value[visit.node, 0]
        second, first = np.sort(np.append(shares, 0))[-2:]
        return class_colour(int(shares.argmax()), len(shares), (first - second) / (1 - second))

    @cached_property
    def _strengths(self) -> np.ndarray:
        tree = self.view.tree
        scores = np.nan_to_num(tree.value[:, 0, 0] if tree.n_outputs == 1 else -tree.impurity) / 2
        return (scores - scores.min()) / (np.ptp(scores) or 1.0)
