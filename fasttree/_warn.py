"""Warnings that point at the user's own line, however deep in the package they arise."""

import sys
import warnings
from itertools import takewhile
from traceback import walk_stack


def warn(message: str) -> None:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    depth = len(list(takewhile(lambda name: name.startswith(("fasttree.", "sklearn.")), modules)))
    warnings.warn(message, UserWarning, stacklevel=depth + 1)
