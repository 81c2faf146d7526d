"""Draw fit speed against the peers, from the comparison's JSON file."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BASELINE = "scikit-learn"
PANELS = {  # a table of the comparison: the panel's title, and the columns to draw
    "Exact fit": ("Exact tree", ["fasttree", "XGBoost exact", "YDF"]),
    "Histogram fit": ("Histogram tree", ["fasttree", "oneDAL", "XGBoost hist", "LightGBM"]),
    "Forest fit": ("Random forest", ["fasttree hist", "fasttree", "oneDAL"]),
}


def speeds(rows: list[dict], learners: list[str]) -> dict[str, float]:
    """Return each learner's speed relative to the baseline, over the cases that it ran."""
    found = {}
    for learner in [*learners, BASELINE]:
        if ratios := [row[BASELINE] / row[learner] for row in rows if row.get(learner)]:
            coverage = f" ({len(ratios)} of {len(rows)} cases)" * (len(ratios) < len(rows))
            found[learner + coverage] = geometric_mean(ratios)
    return dict(sorted(found.items(), key=lambda item: item[1]))


def draw_panel(axes: Axes, title: str, speed: dict[str, float]) -> None:
    colors = ["#d9480f" if name.startswith("fasttree") else "#adb5bd" for name in speed]
    bars = axes.barh(list(speed), list(speed.values()), color=colors, height=0.7)
    axes.bar_label(bars, fmt="{:.1f}x", padding=4)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.tick_params(length=0, labelbottom=False)
    axes.margins(x=0.1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m asv_benchmarks.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="written by `asv_benchmarks.compare --json`")
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    tables = json.loads(arguments.results.read_text())["tables"]
    panels = {
        title: speeds(tables[table], learners)
        for table, (title, learners) in PANELS.items()
        if table in tables and BASELINE in tables[table][0]
    }
    if not panels:
        parser.error("the results hold no exact, hist or forests suite that was run with peers")

    heights = [len(speed) for speed in panels.values()]
    figure = Figure(
        figsize=(8, 0.4 + 0.4 * len(panels) + 0.27 * sum(heights)), layout="constrained"
    )
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    for axes, (title, speed) in zip(grid[:, 0], panels.items(), strict=True):
        draw_panel(axes, title, speed)
    grid[-1, 0].set_xlabel("Fit speed relative to scikit-learn (geometric mean; longer is faster)")
    with mpl.rc_context({"svg.hashsalt": "fasttree"}):  # the same results give the same file
        figure.savefig(arguments.image, metadata={"Date": None})


if __name__ == "__main__":
    main()
