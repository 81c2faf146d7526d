"""The tests of scikit-learn that fasttree does not pass, and why. `*` matches anything."""

DESELECTED = [
    # They test scikit-learn's private Cython classes and functions.
    "test_tree::test_absolute_errors_precomputation_function",
    "test_tree::test_build_pruned_tree_infinite_loop",
    "test_tree::test_build_pruned_tree_py",
    "test_tree::test_check_n_classes",
    "test_tree::test_check_node_ndarray",
    "test_tree::test_check_value_ndarray",
    "test_tree::test_criterion_copy",
    "test_tree::test_different_bitness_joblib_pickle",
    "test_tree::test_different_bitness_pickle",
    "test_tree::test_realloc",
    "test_tree::test_splitter_serializable",
    # They test RandomTreesEmbedding, which is not rebound: a pass would say nothing of fasttree.
    "test_forest::*RandomTreesEmbedding*",
    "test_forest::test_random_hasher*",
    "test_forest::test_random_trees_*",
]

# Strict: each must fail. The reason is a private name, or a row of docs/differences.md.
EXPECTED_FAILURES = {}
