"""Whatever a file holds, `load` gives a sound model or a `ValueError`."""

import contextlib
import dataclasses
import itertools
import json
import pickle
import warnings

import numpy as np
import pytest

import fasttree
from fasttree import explain, load, save
from fasttree.export.soundness import check_trees
from fasttree.export.storage import PREAMBLE, read_file, write_file
from fasttree.export.values import decode, encode
from fasttree.tree.schema import Schema
from tests.handmade import assemble, random_shape
from tests.test_persistence import FRAME, Y

MODELS = {
    "tree": fasttree.DecisionTreeClassifier(random_state=np.random.RandomState(0)),
    "forest": fasttree.RandomForestRegressor(2, random_state=0),
}
ODD_VALUES = [None, True, -1, 0, 3, 2**31, 10**30, 0.5, "x", [], [[]], [10**12, 0], {"tuple": []}]


@pytest.fixture
def path(tmp_path, request):
    path = tmp_path / "model.fasttree"
    save(MODELS[getattr(request, "param", "tree")].fit(FRAME, Y), path)
    return path


each_model = pytest.mark.parametrize("path", MODELS, indirect=True)


def is_refused(path):
    """Load a file, and if that works, run the kernels on what it held."""
    try:
        model = load(path)
    except ValueError as error:
        assert path.name in str(error)
        return True
    # An altered schema may rightly refuse the frame, and altered numbers may overflow.
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError, TypeError):
        for tree in getattr(model, "estimators_", [model]):
            assert tree.prune(max_leaves=3).get_depth() < 3
            assert np.all(tree.tree_.left[tree.apply(FRAME)] == -1)
        assert len(model.predict(FRAME)) == len(explain(model, FRAME).values) == len(FRAME)
    return False


@each_model
def test_any_changed_or_lost_byte_is_noticed(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in [*range(PREAMBLE.size + 1), *rng.integers(len(whole), size=60), len(whole) - 1]:
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        for content in (changed, whole[:place], whole + whole[place:]):
            path.write_bytes(content)
            assert is_refused(path)


def test_messages_name_the_cause(path):
    whole = path.read_bytes()
    for content, message in [
        (pickle.dumps({}), "not a file that fasttree.save wrote"),
        (whole[:-9], "truncated"),
        (whole[:8] + b"\2" + whole[9:], "newer fasttree"),
        (whole[:-9] + b"!" + whole[-8:], "checksum"),
        (PREAMBLE.pack(b"FASTTREE", 1, 2**60, 2**60), "truncated"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            load(path)


@each_model
def test_altered_arrays_under_a_valid_checksum(path):
    (header, data), rng, refusals = read_file(path), np.random.default_rng(0), []
    for _ in range(150):
        words = data.view("<i4").copy()
        words[rng.integers(len(words), size=2)] = rng.choice([-2, -1, 0, 1, 7, 2**31 - 1], 2)
        write_file(path, header, [words.view(np.uint8)])
        refusals.append(is_refused(path))
    assert 0 < sum(refusals) < len(refusals)


@each_model
def test_altered_headers_under_a_valid_checksum(path):
    (header, data), rng, refusals = read_file(path), np.random.default_rng(0), []
    for _ in range(250):
        document = json.loads(header)
        containers, places = [document], []
        for container in containers:
            for key in container if isinstance(container, dict) else range(len(container)):
                places.append((container, key))
                containers += [container[key]] * isinstance(container[key], dict | list)
        container, key = places[rng.integers(len(places))]
        container[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        write_file(path, json.dumps(document).encode(), [data])
        refusals.append(is_refused(path))
    assert 0 < sum(refusals) < len(refusals)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("right", 0, 0, "preorder"),
        ("right", 0, 1, "preorder"),
        ("right", 0, 10**6, "preorder"),
        ("left", 0, 0, "preorder"),
        ("left", -1, 0, "preorder"),
        ("feature", 0, 5, "question is out of range"),
        ("feature", 0, -2, "question is out of range"),
        ("feature", -1, 0, "question is out of range"),
        ("missing_go_to_left", 0, 2, "neither 0 nor 1"),
        ("value", 0, np.nan, "not finite"),
        ("weighted_n_node_samples", 0, 0, "positive"),
        ("n_classes", 0, 10**12, "outputs and classes"),
        ("category_offsets", 1, 10**9, "category sets"),
        ("category_offsets", 1, -1, "category sets"),
        ("category_levels", -1, 4, "category sets"),
    ],
)
def test_unsound_trees(path, name, place, value, message):
    document = decode(*read_file(path))
    tree = document["attributes"]["tree_"]
    array = getattr(tree, name).copy()
    array[place] = value
    document["attributes"]["tree_"] = dataclasses.replace(tree, **{name: array})
    write_file(path, *encode(document))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_of_all_links_among_seven_nodes_only_the_five_trees_pass():
    tree = assemble(random_shape(np.random.default_rng(0), 4), 0, -2, 1, np.ones((4, 1)), 1)
    n_passed = 0
    for splits in map(list, itertools.combinations(range(7), 3)):
        for rights in itertools.product(*(range(split, 8) for split in splits)):
            left, right, feature = np.full((3, 7), [[-1], [-1], [-2]])
            left[splits], right[splits], feature[splits] = np.add(splits, 1), rights, 0
            linked = dataclasses.replace(tree, left=left, right=right, feature=feature)
            with contextlib.suppress(ValueError):
                check_trees([linked], Schema(1), [1])
                n_passed += 1
    assert n_passed == 5


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('{"array":["<f8",[1000000000000],0]}', "shape is out of range"),
        ('{"array":["<f8",[1000000000000,0],0]}', "shape is out of range"),
        ('{"array":["<f8",[8,8,8],0]}', "out of place"),
        ('{"array":["<U999999",[1],0]}', "out of place"),
        ('[{"array":["<f8",[1],0]},{"array":["<f8",[1],0]}]', "out of place"),
        ('{"array":["<U0",[8],0]}', "dtype is not allowed"),
        ('{"array":["|O8",[1],0]}', "dtype is not allowed"),
        ('{"array":["<U1",[1],0]}', "not Unicode"),
        ('{"objects":[[1000000000000,0],[]]}', "shape is out of range"),
        ('{"random_state":[[1],100000,0,0.0]}', "position is out of range"),
        ('{"splitter":["GridSearchCV",{"dict":[]}]}', "malformed"),
        pytest.param("[" * 100_000, "malformed", id="nesting"),
    ],
)
def test_size_bombs_and_forbidden_types(tmp_path, header, message):
    write_file(tmp_path / "bomb", header.encode(), [np.full(8, 255, np.uint8)])
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "bomb")
