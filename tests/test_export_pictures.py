"""`export_graphviz`, `plot_tree` and the notebook view."""

import html
import io
import itertools
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from export_models import HOSTILE, chain, hostile, mixed_model, stump, two_outputs
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

import fasttree
from fasttree import DecisionTreeClassifier, export_graphviz, plot_tree
from fasttree.export.notebook import tree_html

plt.switch_backend("agg")
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def twins(name):
    X, y = pd.DataFrame({"x": np.arange(10.0)}), [0, 0, 0, 0, 0, 2, 2, 2, 1, 2]
    return getattr(fasttree, name)().fit(X, y), getattr(sklearn.tree, name)().fit(X, y)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"filled": True, "rounded": True, "class_names": ["a", "b", "c"], "fontname": "sans"},
        {"proportion": True, "impurity": False, "label": "root", "class_names": True},
        {"special_characters": True, "node_ids": True, "class_names": True, "precision": 1},
        {"leaves_parallel": True, "rotate": True, "label": "none", "node_ids": True},
    ],
)
def test_dot_is_scikit_learns(name, options):
    ours, theirs = twins(name)
    expected = sklearn.tree.export_graphviz(theirs, feature_names=["x"], **options)
    assert export_graphviz(ours, **options) == expected


@needs_dot
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_shows_hostile_text_as_typed(special_characters):
    model, _ = hostile()
    source = export_graphviz(
        model, class_names=model.classes_, special_characters=special_characters, fontname='a"b'
    )
    done = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    texts = re.findall(r"<text [^>]*>(.*?)</text>", done.stdout.decode())
    shown = " ".join(map(html.unescape, texts))
    for text in HOSTILE:
        assert f"class = {text}" in shown
        assert re.search(re.escape(text) + " !?= ", shown)


def test_integer_class_names_and_a_name_with_markup():
    source = export_graphviz(stump([0, 1, 2, 3]), feature_names=["R&D<5"], class_names=[7, 8])
    assert "R&D<5 <= 1.5" in source
    assert "class = 8" in source


def test_dot_goes_to_a_path_or_a_stream(tmp_path):
    model, _ = hostile()
    assert export_graphviz(model, tmp_path / "tree.dot") is None
    export_graphviz(model, stream := io.StringIO())
    assert (tmp_path / "tree.dot").read_text("utf-8") == stream.getvalue() == export_graphviz(model)


def test_dot_of_a_chain_whole_and_cut():
    model, X = chain()
    assert export_graphviz(model).count(" -> ") == 2 * len(X) - 2
    cut = export_graphviz(model, max_depth=0)
    assert "1,099 leaves" in cut
    assert cut.count("(...)") == 2


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (lambda: stump([7, 8, np.nan, np.nan]), {}, r'"x is not missing\ngini'),
        (lambda: stump([1, np.nan, 2, 2]), {}, r"x <= 1.5\nif missing: True"),
        (lambda: stump([1, 1, np.nan, 2]), {}, r"x <= 1.5\nif missing: False"),
        (lambda: stump([0.001, 0.001, 0.003, 0.003]), {"precision": 1}, "x <= 0.002"),
        (lambda: stump([0, 1, 2, 3], class_weight={0: 3, 1: 1}), {}, "weighted value = [6, 2]"),
        (lambda: two_outputs()[0], {"filled": True}, "value = [[2, 2], [2, 1, 1]]"),
        (lambda: two_outputs(regression=True)[0], {"filled": True}, "value = [1.5, 25.0]"),
        (lambda: stump([1, 2], [0, 0]), {"filled": True}, "value = [2]"),
    ],
)
def test_what_a_box_says(model, options, words):
    assert words in export_graphviz(model(), **options)


def many_levels():
    towns = pd.Categorical([f"a town with a very long name, number {i}" for i in range(200)] * 5)
    return stump(towns, np.arange(1000) % 2)


@pytest.mark.parametrize("inches", [None, (6.4, 4.8)])
@pytest.mark.parametrize("model", [mixed_model, many_levels, lambda: chain()[0]])
def test_boxes_are_legible_apart_and_inside_the_axes(model, inches):
    ax = inches and plt.figure(figsize=inches).gca()
    boxes = plot_tree(model(), ax=ax, filled=True)[:-2]
    boxes[0].figure.canvas.draw()
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes]
    room = boxes[0].axes.get_window_extent()
    assert 3 <= len(boxes) < 200
    assert all(box.get_fontsize() >= 5 and len(box.get_text()) < 400 for box in boxes)
    assert all(room.contains(*frame.min) and room.contains(*frame.max) for frame in frames)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(frames, 2))


def test_a_small_tree_is_drawn_whole_with_true_on_the_left():
    model = DecisionTreeClassifier().fit(*load_iris(return_X_y=True))
    *boxes, true, false = plot_tree(model, node_ids=True)
    assert [box.get_text().split("\n")[0] for box in boxes] == [
        f"node #{node}" for node in range(model.tree_.node_count)
    ]
    xs = np.array([box.get_position()[0] for box in boxes])
    splits = np.flatnonzero(model.tree_.feature >= 0)
    assert np.all(xs[model.tree_.left[splits]] < xs[model.tree_.right[splits]])
    assert true.get_position()[0] < xs[0] < false.get_position()[0]


def test_plot_obeys_depth_and_font_on_axes_that_pyplot_does_not_know():
    drawn = plot_tree(mixed_model(), max_depth=0, fontsize=7, ax=Figure().subplots())
    assert [box.get_text().startswith("(...)") for box in drawn[:-2]] == [False, True, True]
    assert {box.get_fontsize() for box in drawn} == {7}
    assert not plt.get_fignums()


def test_plot_does_not_read_names_as_formulas():
    root, *_ = plot_tree(stump([0, 1, 2, 3]), feature_names=["$5 to $^ $\\bad$"])
    root.figure.canvas.draw()
    assert root.get_text().startswith("$5 to $^ $\\bad$ <= 1.5")


@pytest.mark.parametrize("options", [{"label": "some"}, {"precision": -1}, {"fontsize": 0}])
def test_bad_plot_arguments(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        plot_tree(stump([0, 1, 2, 3]), **options)


def test_html_keeps_text_as_text():
    table = ElementTree.fromstring(tree_html(hostile()[0]).replace("&hellip;", ""))
    shown = "".join(table.itertext())
    assert all(text in shown for text in HOSTILE)
    assert not any(text.count("$") > 1 for text in table.itertext())


@pytest.mark.parametrize("model", [mixed_model, lambda: chain()[0]])
def test_html_shows_only_the_top(model):
    page = tree_html(model())
    assert 10 < page.count("<tr>") <= 32
    assert f"{model().tree_.n_leaves:,} leaves" in page


def test_a_notebook_shows_the_table_once_the_tree_is_fitted():
    model = stump([0, 1, 2, 3])
    assert tree_html(model) in model._repr_mimebundle_()["text/html"]
    assert tree_html(model) in model._repr_html_()
    assert "all rows" not in DecisionTreeClassifier()._repr_html_()
    with sklearn.config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


def test_html_of_several_outputs():
    assert "[a, u]" in tree_html(two_outputs()[0])
    assert "[2, 50]" in tree_html(two_outputs(regression=True)[0])


def test_importing_fasttree_loads_no_plotting_or_forest_code():
    heavy = "{'matplotlib', 'sklearn.ensemble'}"
    code = f"import sys, fasttree; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
