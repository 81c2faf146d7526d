import numpy as np
import pytest
from numpy.testing import assert_allclose

from fasttree.tree.partial_dependence import partial_dependence
from tests.handmade import expected_value, random_rows, random_tree


@pytest.mark.parametrize("features", [[0], [2], [3, 0], [0, 1, 2, 3]])
@pytest.mark.parametrize("n_leaves", [1, 2, 40])
def test_other_features_are_averaged_by_training_weight(features, n_leaves):
    tree, X = random_tree(0, n_leaves), random_rows(0, 20)
    expected = [expected_value(tree, row, features).item() for row in X]
    assert_allclose(partial_dependence(tree, X[:, features], features), expected)


@pytest.mark.parametrize(
    ("n_outputs", "features", "message"),
    [(1, [0, 1], "a column for each"), (1, [4], r"in \[0, 3\]"), (2, [0], "one output")],
)
def test_bad_requests(n_outputs, features, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(random_tree(0, 5, n_outputs=n_outputs), np.zeros((3, 1)), features)
