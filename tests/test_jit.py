"""The kernel cache, and the layers of the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fasttree
from fasttree._jit import KERNEL_PACKAGES
from fasttree.growth.builder import advance

PACKAGE = Path(fasttree.__file__).parent
# `midpoint` is in one file, and the kernel that calls it in another.
PROGRAM = """
import numpy as np
from fasttree.data import dense_encoding as dense
print(*dense.midpoints(np.zeros(1), np.ones(1)), len(dense._fill_midpoints.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fasttree", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def start(folder, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "PYTHONPATH"))}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.Popen(command, cwd=folder, env=inherited | variables, stdout=subprocess.PIPE)


def output(process):
    return process.communicate(timeout=120)[0].decode().split()


def test_the_cache_survives_races_and_is_never_stale(install):
    assert [output(racer)[0] for racer in [start(install) for _ in range(3)]] == ["0.5"] * 3
    assert output(start(install)) == ["0.5", "1"]
    helper = install / "fasttree" / "data" / "entries.py"
    helper.write_text(helper.read_text().replace("upper / 2", "upper / 4"))
    assert output(start(install)) == ["0.25", "0"]
    assert len(list(install.rglob("*.nbc"))) == 1


def test_no_folder_needs_to_be_writable(install):
    blocker = install / "file"
    blocker.touch()
    for package in KERNEL_PACKAGES:  # permissions would not stop root, but a file in the way does
        (install / "fasttree" / package / "__pycache__").touch()
    assert output(start(install, HOME=str(blocker), XDG_CACHE_HOME=str(blocker))) == ["0.5", "0"]


def test_options_share_one_compiled_builder():
    rng = np.random.default_rng(0)
    X, y = rng.integers(20, size=(300, 3)) * 1.0, rng.random(300)
    fasttree.DecisionTreeRegressor().fit(X, y)
    before = len(advance.signatures)
    for parameters in (
        {"splitter": "hist", "max_leaf_nodes": np.int32(5)},
        {"splitter": "random", "monotonic_cst": [1, 0, 0]},
        {"categorical_features": [0], "max_features": 1, "min_impurity_decrease": 1},
    ):
        fasttree.DecisionTreeRegressor(**parameters).fit(X.astype("f4"), y > 0.5, y)
    fasttree.RandomForestRegressor(2).fit(X, y)
    assert len(advance.signatures) == before


def imports_of(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {module.split(".")[1] for module in modules if module.startswith("fasttree.")}


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("tree", set()),
        ("data", {"tree"}),
        ("export", {"tree"}),
        ("growth", {"data", "tree"}),
        ("estimators", {"growth", "data", "tree", "export"}),
        ("dask", {"estimators", "growth", "data", "tree"}),
    ],
)
def test_imports_point_one_way(package, allowed):
    for path in (PACKAGE / package).rglob("*.py"):
        assert {name for name in imports_of(path) if name[0] != "_"} <= {package, *allowed}, path
        has_kernels = "@kernel" in path.read_text() or "@helper" in path.read_text()
        assert package in KERNEL_PACKAGES or not has_kernels, "the cache would not watch it"
