"""Spells `shapes=` as the command's `--shape`."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence

Extent = int | range | None
Shape = Extent | Sequence[Extent]
Shapes = Mapping[str, Shape] | Mapping[int, Shape] | Sequence[Shape]


def _extent(extent: Extent) -> str:
    if extent is None:
        return "?"
    if not isinstance(extent, range):
        return str(operator.index(extent))
    if not extent:
        raise ValueError(f"shapes= has the empty {extent}")
    return f"{min(extent[0], extent[-1])}..{max(extent[0], extent[-1])}"


def spell(shapes: Shapes) -> str:
    """`shapes` has an entry for each argument in turn, or for the names of arguments and extents."""
    items = []
    for name, shape in shapes.items() if isinstance(shapes, Mapping) else enumerate(shapes):
        extents = shape if isinstance(shape, Sequence) and not isinstance(shape, range) else [shape]
        if any(extent is not None for extent in extents):
            items.append(f"{name}={'x'.join(map(_extent, extents))}")
    return ",".join(items)
