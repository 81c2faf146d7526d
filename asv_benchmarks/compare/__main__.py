"""Print Markdown tables of fasttree's speed beside its peers', all from one run."""

import argparse
import json
import os
import platform
import warnings
from collections import defaultdict
from importlib.metadata import distributions
from pathlib import Path

from asv_benchmarks.benchmarks.datasets import PROFILE

from .forests import forests
from .frames import frames
from .pruning import pruning
from .report import markdown
from .resources import scale, startup
from .run import Run
from .trees import exact, hist, predict, untuned, variants

_SUITES = [exact, hist, predict, variants, frames, pruning, forests, untuned, scale, startup]
SUITES = {suite.__name__: suite for suite in _SUITES}
PACKAGES = "numpy numba scikit-learn ydf xgboost xgboost-cpu lightgbm scikit-learn-intelex shap"


def describe_setting() -> str:
    versions = {package.name: package.version for package in distributions()}
    found = [f"{name} {versions[name]}" for name in PACKAGES.split() if name in versions]
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    tiny = " Smoke profile: the data is tiny and the figures mean nothing." * (PROFILE == "smoke")
    return f"{machine}, {', '.join(found)}.{tiny}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m asv_benchmarks.compare", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=[*SUITES, "all"])
    parser.add_argument("--only", default="", metavar="SUBSTRING", help="of the cases' names")
    parser.add_argument("--no-peers", action="store_true", help="time fasttree alone")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the tables here")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # such as those on unseen levels in held-out rows

    run = Run(arguments.only, with_peers=not arguments.no_peers)
    results = {"setting": describe_setting(), "tables": {}}
    print(results["setting"])
    for name in SUITES if "all" in arguments.suites else arguments.suites:
        tables = defaultdict(list)
        for title, row in SUITES[name](run):
            tables[title].append(row)
        for title, rows in tables.items():
            print(f"\n### {title}\n\n{markdown(rows)}", flush=True)
        results["tables"] |= tables
        if arguments.json:  # after every suite, so that an interrupted run keeps what it found
            arguments.json.write_text(json.dumps(results, indent=1))
    if not results["tables"]:
        parser.error(f"no case's name contains {arguments.only!r}")


if __name__ == "__main__":
    main()
