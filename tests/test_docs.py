"""The manual is true: its examples run, its links resolve, and its reference is complete."""

import importlib
import inspect
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.base import BaseEstimator

import fasttree
from fasttree.data.arrays import MAX_FEATURES, MAX_ROWS
from fasttree.data.entries import INDEX_MASK
from fasttree.data.targets import MAX_CLASSES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
API = (DOCS / "api.md").read_text("utf-8")

# A text block that directly follows a Python block is what that block prints.
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\s*^```text\n(?P<out>.*?)^```)?", re.M | re.S
)
FENCED = re.compile(r"^```.*?^```", re.M | re.S)

CLASSES = [name for name in fasttree.__all__ if inspect.isclass(getattr(fasttree, name))]


def pages_with(pattern):
    pages = [page for page in PAGES if re.search(pattern, page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


def undocumented(names):
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", API))))
    return {name for name in names if not name.startswith("_")} - words


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield tmp_path
    plt.close("all")


@pages_with("```python")
def test_examples_run_and_print_what_the_page_shows(page, scratch, capsys):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python")
    for example in examples:
        line = text.count("\n", 0, example.start("code"))
        exec(compile("\n" * line + example["code"], page, "exec"), namespace)
        printed = capsys.readouterr().out
        if example["out"] is not None:
            assert lines(printed) == lines(example["out"]), f"{page.name}:{line}"


@pages_with(r"\]\(")
def test_relative_links_and_images_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_script_draws_the_guides_pictures(scratch, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["figures.py", str(scratch)])
    runpy.run_path(str(DOCS / "examples" / "figures.py"), run_name="__main__")
    shown = re.findall(r"\(images/(.*?)\)", prose(DOCS / "guide.md"))
    assert {picture.name for picture in scratch.iterdir()} == set(shown)


@pytest.mark.parametrize("path", ["fasttree", "fasttree.impurity", "fasttree.dask"])
def test_the_reference_gives_each_functions_signature(path):
    module, prefix = importlib.import_module(path), f"{path}.".removeprefix("fasttree.")
    assert not undocumented(module.__all__)
    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            parameters = inspect.signature(function).parameters.values()
            bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            assert f"`{prefix}{name}{bare}`".replace("'", '"') in API


@pytest.mark.parametrize("name", CLASSES)
def test_the_reference_names_all_parameters_and_members(name):
    public = getattr(fasttree, name)
    members = {*dir(public), *inspect.signature(public).parameters}
    if issubclass(public, BaseEstimator):
        members |= set(vars(public().fit([[row] for row in range(10)], [0, 1] * 5)))
    assert not undocumented(members)


def test_the_reference_states_the_limits_in_the_code():
    limits = {
        "Rows": MAX_ROWS,
        "Features": MAX_FEATURES,
        "Stored values": INDEX_MASK - 1,
        "Classes": MAX_CLASSES,
        "`max_bins`": fasttree.DecisionTreeClassifier._parameter_constraints["max_bins"][0].right,
    }
    for what, limit in limits.items():
        assert re.search(rf"^\| {what}[^|]*\| {limit:,} ", API, re.M), what
