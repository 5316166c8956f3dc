"""Each study runs at its small size, and shows what it says that it does."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

STUDIES = Path(__file__).parents[2] / "apps" / "examples" / "circuit_studies"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr("sys.argv", ["study", "--small"])
    monkeypatch.syspath_prepend(STUDIES)
    torch.manual_seed(0)
    return lambda name: runpy.run_path(str(STUDIES / f"{name}.py"))


def test_a_first_circuit_learns_and_draws(run):
    found = run("first_circuit")
    assert found["bits_after"] < found["bits_before"] - 2
    assert Path("samples.png").read_bytes().startswith(b"\x89PNG")


def test_the_compilers_switches_change_launches_and_no_value(run):
    found = run("compiler_switches")
    assert found["layers"]["symbolic"] > found["layers"]["folded"] > found["layers"]["optimized"]
    assert_allclose(found["values"][1:], found["values"][:-1], rtol=1e-5)


def test_graphs_that_follow_the_picture_beat_a_random_one(run):
    bits = run("region_graphs")["bits"]
    for layer in "cp", "cp-t", "tucker":
        assert bits["quad-graph", layer] < bits["random tree", layer]


def test_a_classifier_bears_missing_pixels_and_knows_strange_ones(run):
    figures = run("classifier")["figures"]
    assert figures[0.0]["bits"] < figures[1.0]["bits"]
    assert figures[0.0]["bits of shuffled pixels"] > figures[0.0]["bits"] + 0.5
    assert min(f["with half the pixels"] for f in figures.values()) > 0.4
    assert figures[1.0]["accuracy"] > 0.6


def test_a_mixture_finds_six_clusters(run):
    found = run("mixture")
    entropy = np.log(6) + np.log(2 * np.pi * np.e * 0.3**2)
    assert_allclose(found["log_likelihood"], -entropy, atol=0.1)
    assert_allclose([found["radius"], found["in_box"]], [3, 1 / 6], atol=0.03)


def test_squares_fit_a_ring_better_than_a_mixture(run):
    found = run("sum_of_squares")
    for kind in "real square", "complex square":
        assert found["log_likelihoods"][kind] > found["log_likelihoods"]["mixture"] + 0.05


def test_factorisations_beat_the_mean_picture(run):
    found = run("compression")
    stack = found["stack"]
    of_mean = np.linalg.norm(stack - stack.mean(axis=0)) / np.linalg.norm(stack)
    assert max(found["errors"].values()) < 0.8 * of_mean


def test_a_formula_has_its_models(run):
    found = run("logic")
    assert found["holds"].tolist() == [(a | b) & c for a, b, c in found["worlds"]]
    assert_allclose([found["models"], found["probability"]], [3, (1 - 0.8 * 0.5) * 0.9])


def test_an_integral_circuit_gains_on_free_weights(run):
    bits = run("integral_circuit")["bits"]
    assert bits["integral"] < bits["free"]
