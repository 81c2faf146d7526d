"""A list of records that keeps its own way of printing."""

from typing import Any


class Records(list[dict[str, Any]]):
    """A subclass gives `__repr__`. Slices and notebooks use it too."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(found, list) else found

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))
