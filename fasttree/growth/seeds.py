"""Randomness without state: every draw is a hash, so no thread or order of growth changes it."""

from fasttree._jit import inlined

_MASK = 0xFFFFFFFF
_STRIDE = 0x61C88647
# What a node's seed is hashed for.
CHILD, PRIORITY, DRAW, THRESHOLD = range(4)


@inlined
def hashed(seed: int, purpose: int, index: int) -> int:
    """Return 32 well-mixed bits. For one seed and purpose, no two indices give the same."""
    bits = (seed + (4 * index + purpose + 1) * _STRIDE) & _MASK
    bits = ((bits ^ bits >> 16) * 0x21F0AAAD) & _MASK
    bits = ((bits ^ bits >> 15) * 0x735A2D97) & _MASK
    return bits ^ bits >> 15


def seed_for_only_child(seed: int, side: int) -> int:
    """Return a seed whose first child is seeded as the child on `side` of `seed` is."""
    return (seed + 4 * side * _STRIDE) & _MASK
