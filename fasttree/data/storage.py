"""The four ways in which a dense feature is stored.

    BINNED   a column of a one- or two-byte matrix: few distinct values, levels, or "hist" bins
    SORTED   a list of entries in order, which growth keeps sorted within every node
    RANKED   a column of ranks or levels, sorted or counted node by node
    RAW      the values themselves, between which the random splitter draws

Ranks less their last bits are *rough* codes. They too get a column of the binned matrix, because a
large node reads it faster.
"""

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import kernel, record

BINNED, SORTED, RANKED, RAW = range(4)
RAW_MISSING_CODE = 2  # a drawn threshold makes the codes 0 and 1

FEATURE = record(
    missing_code="i8",  # one past its last code
    position="i4",  # its column within its storage
    rough_position="i4",
    rough_shift="i4",  # how many bits its rough codes lack; 0 if it has none
    storage="i1",
    is_categorical="?",
    has_gaps="?",
)

# A *directory* tells the screen where features are, in floats, with a column for each feature.
# It lists as SORTED all that the screen cannot load. A loaded value stands for UNIT codes.
STORAGE, COLUMN, LAST_VALUE, UNIT = range(4)


def enrol(features: np.ndarray, storage: int) -> np.ndarray:
    """Number the features of one storage, and return them."""
    members = np.flatnonzero(features["storage"] == storage).astype(np.uint32)
    features["position"][members] = np.arange(len(members))
    return members


def make_directory(features: np.ndarray, is_rough: bool) -> np.ndarray:
    directory = np.zeros((4, len(features) + VECTOR_LENGTH))
    directory[STORAGE], directory[UNIT] = SORTED, 1
    _list_features(features, is_rough, directory)
    return directory


@kernel
def _list_features(features: np.ndarray, is_rough: bool, directory: np.ndarray) -> None:
    for index in range(len(features)):
        feature = features[index]
        if feature.is_categorical or feature.storage == SORTED:
            continue
        shift = feature.rough_shift * is_rough
        directory[STORAGE, index] = BINNED if shift else feature.storage
        directory[COLUMN, index] = feature.rough_position if shift else feature.position
        directory[LAST_VALUE, index] = feature.missing_code - 1 >> shift
        directory[UNIT, index] = 1 << shift
