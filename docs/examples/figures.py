"""Draw the guide's pictures into docs/images, or into the folder given as an argument."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, make_classification, make_moons
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, impurity

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"
STYLE = {
    "axes.prop_cycle": plt.cycler(color=[BLUE, ORANGE]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.figsize": (8, 2.6),
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fasttree",  # the same drawing gives the same file
}


def question() -> Figure:
    figure, (measures, gains) = plt.subplots(1, 2)
    mixes = [np.arange(100) < positives for positives in range(101)]
    measures.plot([impurity.gini(mix) for mix in mixes], label="Gini")
    measures.plot([impurity.entropy(mix) for mix in mixes], label="entropy, in bits")
    measures.set(title="Impurity of two classes", xlabel="% of rows in one class")
    measures.legend(loc="lower center")

    days, churn = np.array([10, 30, 60, 120, 200, 300]), np.array([0, 0, 0, 1, 0, 1])
    thresholds = (days[:-1] + days[1:]) / 2
    gains.bar(thresholds, [impurity.gain(churn, days <= cut) for cut in thresholds], 8, color=GREY)
    for label, name in enumerate(["stayed", "churned"]):
        gains.plot(days[churn == label], np.full(sum(churn == label), -0.02), "o", label=name)
    gains.set(title="Gini gain of each threshold", xlabel="days", xticks=thresholds)
    gains.legend(loc="upper right", ncols=2, columnspacing=0.5, handletextpad=0)
    return figure


def pruning() -> Figure:
    X, y = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    full = DecisionTreeClassifier().fit(X, y)
    trees = [full.prune(alpha) for alpha in full.cost_complexity_pruning_path(X, y).ccp_alphas[:-1]]
    leaves = [tree.get_n_leaves() for tree in trees]
    figure, axes = plt.subplots(figsize=(5, 2.6))
    axes.plot(leaves, [tree.score(X, y) for tree in trees], "o-", label="train")
    axes.plot(leaves, [tree.score(X_test, y_test) for tree in trees], "s-", label="test")
    axes.set(title="One tree, pruned to each size", xlabel="leaves", ylabel="accuracy")
    axes.set_xticks(leaves)
    axes.legend()
    return figure


def regression() -> Figure:
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 6, 120))
    y = np.sin(x) + rng.normal(0, 0.3, 120)
    grid = np.linspace(0, 8, 800)
    figure, panels = plt.subplots(1, 3, sharey=True)
    for axes, depth in zip(panels, [1, 3, None], strict=True):
        tree = DecisionTreeRegressor(max_depth=depth).fit(x[:, None], y)
        axes.plot(x, y, ".", color=GREY, markersize=3)
        axes.plot(grid, np.sin(grid), "--", linewidth=1, label="sin x")
        axes.plot(grid, tree.predict(grid[:, None]), linewidth=1.2, label="tree")
        axes.set(title=f"max_depth={depth}: {tree.get_n_leaves()} leaves", xlabel="x")
    panels[0].legend(loc="lower left")
    return figure


def importance() -> Figure:
    shape = {"n_features": 3, "n_informative": 3, "n_redundant": 0, "n_clusters_per_class": 1}
    signal, y = make_classification(1000, **shape, flip_y=0.15, shuffle=False, random_state=0)
    X = np.hstack([signal, np.random.default_rng(0).normal(size=(1000, 10))])
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    tree = DecisionTreeClassifier().fit(X, y)
    shuffled = permutation_importance(tree, X_test, y_test, n_repeats=20, random_state=0)
    measures = {
        "Share of the impurity removed, on training rows": tree.feature_importances_,
        "Accuracy lost by shuffling, on held-out rows": shuffled.importances_mean,
    }
    figure, panels = plt.subplots(1, 2)
    for axes, (title, values) in zip(panels, measures.items(), strict=True):
        axes.bar(range(3), values[:3], label="signal")
        axes.bar(range(3, 13), values[3:], label="noise")
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.set(title=title, xlabel="column", xticks=range(13))
    panels[0].legend()
    return figure


def forest() -> Figure:
    X, y = make_moons(300, noise=0.3, random_state=0)
    first, second = np.random.default_rng(0).integers(0, 300, (2, 300))
    models = {
        "A tree on resampled rows": DecisionTreeClassifier().fit(X[first], y[first]),
        "A tree on another resample": DecisionTreeClassifier().fit(X[second], y[second]),
        "A forest of 100": RandomForestClassifier(random_state=0).fit(X, y),
    }
    across, up = np.meshgrid(np.linspace(-1.8, 2.8, 200), np.linspace(-1.4, 1.9, 200))
    shades = LinearSegmentedColormap.from_list("classes", [BLUE, "white", ORANGE])
    figure, panels = plt.subplots(1, 3)
    for axes, (title, model) in zip(panels, models.items(), strict=True):
        shares = model.predict_proba(np.column_stack([across.ravel(), up.ravel()]))[:, 1]
        axes.pcolormesh(across, up, shares.reshape(up.shape), cmap=shades, alpha=0.35)
        axes.scatter(*X.T, c=y, cmap=shades, s=5)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


PICTURES = {
    "question.svg": question,
    "pruning.svg": pruning,
    "regression.svg": regression,
    "importance.svg": importance,
    "forest.png": forest,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "images"
    with plt.rc_context(STYLE):
        for name, draw in PICTURES.items():
            figure = draw()
            figure.savefig(folder / name, metadata={"Date": None})
            plt.close(figure)
