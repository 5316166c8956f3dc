"""Boxes, soft evidence, formulas and factorisations, against SciPy and enumeration."""

import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import plait
import pytest
from numpy.testing import assert_allclose
from plait import circuits as pc
from scipy import special, stats


def test_a_gaussian_box_keeps_its_digits_far_out():
    circuit = pc.mixture_model(2, "gaussian", units=3, dtype=np.float64)
    *parts, weights = (circuit.values(i) for i in range(5))
    means, deviations = np.hstack(parts[::2]), np.hstack(parts[1::2])
    lower = np.array([[-1, 0.5], [-np.inf, 0], [80, -np.inf], [0, 0], [1, 0]])
    upper = np.array([[2, 0.7], [0.3, np.inf], [np.inf, -9], [0, 1], [0, 1]])
    low, high = ((end[:3, np.newaxis] - means) / deviations for end in (lower, upper))
    low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
    sides = stats.norm.logcdf(high) + np.log1p(
        -np.exp(stats.norm.logcdf(low) - stats.norm.logcdf(high))
    )
    expected = [*special.logsumexp(sides.sum(axis=2), b=weights, axis=1), -np.inf, -np.inf]
    assert_allclose(circuit.log_probability(lower=lower, upper=upper)[:, 0], expected, rtol=1e-9)


@pytest.mark.parametrize("kind", ["count", "integer"])
def test_a_box_of_whole_numbers_is_the_sum_of_their_probabilities(kind):
    circuit = pc.mixture_model(1, kind, units=3, dtype=np.float64)
    values = np.arange(0 if kind == "count" else -80, 80)
    each = np.exp(circuit.score_samples(values[:, np.newaxis]))
    for low, high in (-np.inf, 0), (0.5, 3), (2, np.inf), (-3, -1), (1, 1), (1.2, 1.8):
        found = np.exp(circuit.log_probability([low], [high]))
        assert_allclose(found, each[(values >= low) & (values <= high)].sum(), rtol=1e-9)


def test_boxes_of_a_fitted_table_hold_their_share_of_its_samples():
    random = np.random.default_rng(0)
    z = random.normal(size=(600, 4)) + 1.5 * random.normal(size=(600, 1))
    toll = np.where(random.random(600) < 0.6, 0, np.exp(z[:, 2] / 2).round(2))
    x = np.column_stack([z[:, 0], np.exp(z[:, 1] / 2).round(1) + 0.1, toll, z[:, 3]])
    circuit = pc.DensityEstimator(effort=0.2).fit(x).circuit_
    samples = np.asarray(circuit.sample(200_000, seed=0))
    free = np.inf
    lower = np.array(
        [
            [0.5, -free, -free, -free],
            [-free, 0.7, -free, -free],
            [-free, -free, 0, -free],
            [-free, -free, 0.5, -free],
            [0, 1, -free, 0],
            [-1, 0.3, 0, -free],
            [-free, 0, 0, 1],
        ]
    )
    upper = np.array([[free] * 4, [free, 1.3, free, free], [free, free, 0, free],
                      [free] * 4, [free] * 4, [1, 2, 1, 0.5], [0, 5, 0, free]])  # fmt: skip
    low, high = (end.astype(samples.dtype)[:, np.newaxis] for end in (lower, upper))
    shares = ((samples >= low) & (samples <= high)).all(axis=2).mean(axis=1)
    assert shares.min() > 0.003
    assert_allclose(np.exp(circuit.log_probability(lower, upper)[:, 0]), shares, atol=0.004)


def test_the_command_and_python_agree_on_boxes_and_soft_evidence(command):
    frame = pd.DataFrame({"size": np.arange(90) % 30, "colour": ["red", "green", "blue"] * 30})
    circuit = pc.mixture_model(2, units=3, data=frame, dtype=np.float64)
    circuit.save("m.h5")
    Path("lower.csv").write_text("colour,size\ngreen,3\n,\n")
    Path("upper.csv").write_text("size,colour\n,green\n10,\n")
    command("circuit probability --model m.h5 --lower lower.csv --upper upper.csv --output p.npy")
    ends = pd.read_csv("lower.csv"), pd.read_csv("upper.csv")
    assert_allclose(np.load("p.npy"), circuit.log_probability(*ends))
    assert (np.load("p.npy") < -0.1).all()

    states = circuit.posterior(ends[0]).shape[2]
    soft = np.broadcast_to(np.eye(states)[2], (2, 2, states))
    np.save("soft.npy", soft)
    Path("rows.csv").write_text("size,colour\n4,\n5,blue\n")
    command("circuit marginal --model m.h5 --data rows.csv --soft soft.npy --output s.npy")
    expected = circuit.log_likelihood(pd.DataFrame({"size": [4, 5], "colour": ["red", "blue"]}))
    assert_allclose(np.load("s.npy"), expected)
    assert_allclose(circuit.log_likelihood(pd.read_csv("rows.csv"), soft=soft), expected)


def sdd_of(table, order):
    """A truth table as an SDD on a balanced vtree, with the variables as leaves in this order."""
    lines, known = [], {}

    def node(truth, first, end):
        if truth.all() or not truth.any():
            words = "T {}" if truth.all() else "F {}"
        elif end - first == 1:
            words = f"L {{}} {2 * first} {(order[first] + 1) * (1 if truth[1] else -1)}"
        else:
            middle = (first + end) // 2
            subs, which = np.unique(
                truth.reshape(2 ** (middle - first), -1), axis=0, return_inverse=True
            )
            if len(subs) == 1:
                return node(subs[0], middle, end)
            parts = [
                f"{node(which == i, first, middle)} {node(sub, middle, end)}"
                for i, sub in enumerate(subs)
            ]
            words = f"D {{}} {2 * middle - 1} {len(parts)} {' '.join(parts)}"
        if words not in known:
            known[words] = len(lines)
            lines.append(words.format(len(lines)))
        return known[words]

    node(table.transpose(order).ravel(), 0, len(order))
    return "\n".join(["c a comment", f"sdd {len(lines)}", *lines, ""])


@pytest.mark.parametrize("seed", range(12))
def test_a_formula_counts_its_weighted_models(seed):
    random = np.random.default_rng(seed)
    matters = random.integers(1, 3, size=7)
    share = (0, 1, 0.1, 0.5, 0.9)[seed % 5]
    table = np.broadcast_to(random.random(matters) < share, (2,) * 7)
    Path("f.sdd").write_text(sdd_of(table, random.permutation(7)))
    formula = pc.from_sdd("f.sdd", 7)
    worlds = np.array(list(itertools.product((0, 1), repeat=7)))
    assert formula.is_smooth and formula.is_decomposable
    assert formula.evaluate(worlds, "sum-product")[:, 0].tolist() == table.ravel().tolist()
    weights = random.random((3, 7, 2))
    expected = weights[:, np.arange(7), worlds].prod(axis=2) @ table.ravel()
    assert_allclose(np.exp(formula.log_weighted_count(weights))[:, 0], expected)
    assert_allclose(np.exp(pickle.loads(pickle.dumps(formula)).log_partition()), table.sum())


def test_the_command_counts_models(command):
    table = np.random.default_rng(0).random((2,) * 5) < 0.4
    Path("f.sdd").write_text(sdd_of(table, np.arange(5)))
    command("circuit new --sdd f.sdd --shape 6 --output f.h5")
    assert_allclose(
        command("circuit count --model f.h5")["mean_log_count"], np.log(2 * table.sum())
    )
    np.savetxt("w.csv", np.full((3, 12), 0.5), delimiter=",")
    command("circuit count --model f.h5 --weights w.csv --output c.npy")
    assert_allclose(np.exp(np.load("c.npy")), np.full((3, 1), table.mean()))


@pytest.mark.parametrize(
    "text, message",
    [
        ("p cnf 3 1\n", "line 1 has a word"),
        ("sdd 2\nT 0\n", "there are 1 nodes; expected 2"),
        ("sdd 1\nL 0 0 0\n", "line 2 has the literal 0"),
        ("sdd 2\nL 0 0 1\nD 1 1 1 0 5\n", "line 3 names the node 5"),
        ("sdd 2\nL 0 0 1\nD 1 1 1 0 0\n", "line 3 has a prime whose variables"),
        ("sdd 2\nL 0 0 1\nD 1 1 2 0 0\n", "line 3 is no node"),
    ],
)
def test_a_broken_formula_is_refused_by_its_line(text, message):
    Path("f.sdd").write_text(text)
    with pytest.raises(plait.Error, match=f"f.sdd: {message}"):
        pc.from_sdd("f.sdd")


@pytest.mark.parametrize(
    "kind, formula, shapes",
    [
        ("cp", "ai,aj,ak,al", None),
        ("tucker", "ai,bj,ck,dl,abcd", [(3, 2), (3, 4), (3, 5), (3, 2), (3, 3, 3, 3)]),
        ("tensor-train", "ai,abj,bck,cl", [(3, 2), (3, 3, 4), (3, 3, 5), (3, 2)]),
    ],
)
def test_a_factorisation_is_its_sum_of_products(kind, formula, shapes):
    circuit = pc.factorized_tensor(kind, (2, 4, 5, 2), 3, dtype=np.float64)
    factors = [circuit.values(i) for i in range(len(circuit.tensor_shapes))]
    factors = list(map(np.reshape, factors, shapes)) if shapes else factors
    values = circuit.evaluate(np.indices((2, 4, 5, 2)).reshape(4, -1).T, "sum-product")
    assert_allclose(values.ravel(), np.einsum(f"{formula}->ijkl", *factors).ravel(), atol=1e-12)


def test_tied_layers_are_a_homogeneous_chain():
    builder = pc.Builder(3)
    emission = builder.input(2, 4, "categorical:5")
    transition = builder.sum(emission, units=4)
    future = builder.hadamard(builder.tied(emission, variable=1), transition)
    builder.sum(
        builder.hadamard(builder.tied(emission, variable=0), builder.tied(transition, future))
    )
    chain = pc.hidden_markov_model(3, "categorical:5", units=4, homogeneous=True)
    x = np.random.default_rng(0).integers(5, size=(9, 3))
    assert_allclose(builder.finish().log_likelihood(x), chain.log_likelihood(x), rtol=1e-6)
    with pytest.raises(plait.Error, match="reads a variable"):
        builder.tied(emission, future)


def test_a_drawing_shows_the_graph_of_the_circuit():
    pytest.importorskip("graphviz")
    graph = pc.quad_graph((3, 4))
    restored = pickle.loads(pickle.dumps(graph))
    assert pc.build(restored, units=2).graphviz() == pc.build(graph, units=2).draw().source


def test_a_circuit_tells_its_structure(command):
    graph = pickle.loads(pickle.dumps(pc.quad_graph((3, 4))))
    dag, tree = pc.build(graph, units=2), pc.build(pc.quad_tree((3, 4)), units=2, activation="none")
    assert dag.image_shape == (1, 3, 4)
    assert dag.is_smooth and dag.is_decomposable and dag.is_monotonic and dag.is_normalized
    assert not (dag.is_structured_decomposable or dag.is_compatible(tree))
    assert tree.is_structured_decomposable and tree.is_compatible(tree)
    assert not (tree.is_monotonic or tree.is_normalized)
    dag.save("m.h5")
    assert json.dumps(dag.describe()) == json.dumps(command("circuit describe --model m.h5"))
    assert dag.draw_samples(4)._repr_png_().startswith(b"\x89PNG")


def test_a_chain_takes_sequences_of_any_length_also_from_its_file(command):
    x = np.random.default_rng(0).integers(4, size=(2, 300)).astype(float)
    chain = pc.hidden_markov_model(5, "categorical:4", units=3, homogeneous=True, dtype=np.float64)
    chain.train(x, optimizer="em", epochs=3)
    emissions, transitions, start = map(chain.values, range(3))
    expected = []
    for row in x.astype(int):
        alpha = start[0] * emissions[:, row[0]]
        for symbol in row[1:]:
            alpha = alpha @ transitions * emissions[:, symbol]
        expected.append(np.log(alpha.sum()))
    assert_allclose(chain.score_samples(x), expected)
    chain.save("chain.h5")
    command("circuit eval --model chain.h5 --data x.npy --output logs.npy", x=x)
    assert_allclose(np.load("logs.npy")[:, 0], expected)
    command("circuit train --model chain.h5 --data x.npy --epochs 2 --output later.h5")
    assert plait.load("later.h5").complete(np.full((1, 7), np.nan)).shape == (1, 7)
