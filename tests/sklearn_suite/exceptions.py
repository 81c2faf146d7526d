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
EXPECTED_FAILURES = {
    "private name: _validate_y_class_weight": ["test_forest::test_validate_y_class_weight"],
    "private name: _sample_weight": ["test_forest::test_class_weights_forest"],
    "private name: _set_oob_score_and_attributes": ["test_forest::test_oob_not_computed_twice"],
    "private name: _n_samples_bootstrap": ["test_forest::test_max_samples_geq_one"],
    "private name: _criterion.MSE": ["test_forest::test_mse_criterion_object_segfault_smoke_test"],
    "private name: _generate_unsampled_indices, which replays scikit-learn's own draws": [
        "test_forest::test_forest_multioutput_integral_regression_target"
    ],
    "values closer than 1e-7 are distinct": ["test_tree::test_almost_constant_feature"],
    "values beyond float32's range are accepted": ["test_tree::test_big_input"],
    "a huge max_leaf_nodes reserves no memory": ["test_tree::test_huge_allocations"],
    "min_weight_fraction_leaf allows for rounding: 9 of 30 meets 0.30000000000000004": [
        "test_tree::test_min_weight_fraction_leaf_on_sparse_input[*-DecisionTree*]"
    ],
    "other random draws: 0.0102 against a bound of 0.01, which scikit-learn misses on some seeds": [
        "test_forest::test_importances_asymptotic"
    ],
    "warm_start refuses other classes or outputs": ["test_forest::test_class_weight_errors"],
    "forests run on threads of their own, not on a joblib backend": [
        "test_forest::test_backend_respected"
    ],
}
