import pickle

import numpy as np
import plait
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plait import ml


@pytest.fixture
def tree():
    """A graph, and the product of its factors over all assignments."""
    random = np.random.default_rng(0)
    unary, pairs, triple = random.random(2), random.random((2, 3, 3)), random.random((2, 3, 2))
    graph = ml.FactorGraph([2, 3, 3, 3, 2])
    graph.add_factor([0], unary)
    graph.add_factors([[1, 2], [3, 1]], pairs)
    graph.add_factor([0, 1, 4], triple)
    return graph, np.einsum("a,bc,db,abe->abcde", unary, *pairs, triple)


def test_marginals_given_evidence_equal_enumeration(tree):
    graph, joint = tree
    beliefs = ml.belief_propagation(pickle.loads(pickle.dumps(graph)), {2: 1}, dtype="float64")
    joint = joint * np.array([0, 1, 0])[:, None, None]
    assert beliefs.log_partition == pytest.approx(np.log(joint.sum()))
    for v, states in enumerate(graph.states):
        marginal = np.moveaxis(joint, v, 0).reshape(states, -1).sum(1)
        assert_allclose(beliefs.marginals[v, :states], marginal / joint.sum(), atol=1e-9)


def test_max_product_finds_the_likeliest_states_and_evidence_does_not_stay(tree):
    graph, joint = tree
    best = np.unravel_index(joint.argmax(), joint.shape)
    ml.belief_propagation(graph, {0: 1 - best[0]})
    beliefs = ml.belief_propagation(graph, max_product=True)
    assert_array_equal(beliefs.states, best)
    assert beliefs.log_score == pytest.approx(np.log(joint.max()))


def test_the_command_reads_a_saved_graph(tree, command):
    graph, joint = tree
    graph.save("g.uai")
    assert command("ml lbp --model g.uai")["log_partition"] == pytest.approx(
        np.log(joint.sum()), 1e-5
    )


@pytest.mark.parametrize(
    "scope, table, words",
    [
        ([0, 1], np.ones((3, 2)), r"expected \[2, 3\]"),
        ([5], [1, 1], "0 to 4"),
        ([0], [1, -1], "-1"),
    ],
)
def test_a_bad_factor_is_refused(tree, scope, table, words):
    with pytest.raises(plait.Error, match=words):
        tree[0].add_factor(scope, table)


@pytest.fixture
def loops(tree):
    graph, joint = tree
    closing = np.array([[1.0, 0.0, 2.0], [3.0, 1.0, 0.5], [0.0, 0.0, 1.0]])
    graph.add_factor([2, 3], closing)
    return graph, joint * closing[:, :, None]


def test_inference_on_cycles_equals_enumeration(loops):
    graph, joint = loops
    found = ml.infer(graph, {4: 1})
    assert found.exact
    assert found.log_partition == pytest.approx(np.log(joint[..., 1].sum()), 1e-12)
    assert_allclose(found.marginals[2], joint[..., 1].sum((0, 1, 3)) / joint[..., 1].sum())
    best = ml.infer(graph, max_product=True)
    assert_array_equal(best.states, np.unravel_index(joint.argmax(), joint.shape))
    assert best.log_score == pytest.approx(np.log(joint.max()))
    with pytest.warns(UserWarning, match="no elimination order fits the memory and effort"):
        assert not ml.infer(graph, effort=0).exact


def test_inference_answers_rows_and_tells_of_impossible_ones(loops):
    graph, joint = loops
    rows = np.full((9, 5), np.nan)
    rows[:, 2:4] = list(np.ndindex(3, 3))
    with pytest.warns(UserWarning, match="3 of the 9 rows"):
        found = ml.infer(graph, rows)
    assert found.marginals.shape == (9, 5, 3)
    assert_allclose(np.exp(found.log_partition), joint.sum((0, 1, 4)).ravel())


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ({-1: 0}, "names variable -1"),
        ({0: 2}, "in state 2"),
        ({0: 0.5}, "in state 0.5"),
        ({2: 0, 3: 1}, "allow no assignment"),
        (np.zeros((2, 4)), "has shape"),
    ],
)
def test_inference_refuses_bad_evidence(loops, evidence, cause):
    with pytest.raises(plait.Error, match=cause):
        ml.infer(loops[0], evidence)
