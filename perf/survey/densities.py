"""Mixtures of Gaussians, Chow-Liu trees, and the automatic fit of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, estimator, fitting, module

MIXTURE = "sklearn.mixture.GaussianMixture"
STEPS = 8


def our_mixture(x: Any, units: int) -> Any:
    build = module("plait.circuits").mixture_model
    return build(x.shape[1], "gaussian", units=units, dtype=x.dtype)


def peer_mixture(units: int, steps: int) -> Any:
    return estimator(
        MIXTURE,
        units,
        covariance_type="diag",
        max_iter=steps,
        tol=0,
        init_params="random_from_data",
    )


def mixtures(x: Any, units: int) -> Iterator[Job]:
    ours, theirs = partial(our_mixture, x, units), partial(peer_mixture, units)

    def job(name: str, plait: Callable[[], Call], peer: Callable[[], Call]) -> Job:
        return Job(
            f"Diagonal mixture, {name}, k = {units}, {len(x):,} × {x.shape[1]}, {x.dtype}",
            plait,
            {"scikit-learn": peer},
        )

    def applying(method: str, argument: Any) -> tuple[Callable[[], Call], Callable[[], Call]]:
        return (
            lambda: partial(getattr(ours(), method), argument),
            lambda: partial(getattr(theirs(1).fit(x), method), argument),
        )

    yield job("scores", *applying("score_samples", x))
    yield job("one row's score", *applying("score_samples", x[:1]))
    yield job("ten samples", *applying("sample", 10))
    yield job(
        f"{STEPS} EM steps",
        lambda: partial(ours().train, x, optimizer="em", epochs=STEPS, batch=0),
        lambda: partial(theirs(STEPS).fit, x),
    )


def plain_chow_liu(bits: Any) -> Any:
    both, ones = bits.T @ bits / len(bits), bits.mean(axis=0)
    xlogy = module("scipy.special").xlogy
    cells = both, ones - both, ones[:, np.newaxis] - both, 1 - ones - ones[:, np.newaxis] + both
    own = xlogy(ones, ones) + xlogy(1 - ones, 1 - ones)
    information = sum(xlogy(cell, np.abs(cell)) for cell in cells) - own - own[:, np.newaxis]
    return module("scipy.sparse.csgraph").minimum_spanning_tree(-np.triu(information, 1))


def best_by_bic(x: Any) -> Any:
    models = (estimator(MIXTURE, units, random_state=0).fit(x) for units in (1, 2, 4, 8, 16))
    return min(models, key=lambda model: model.bic(x))


def parameters_by_row(draw: Draw, rows: int, variables: int, units: int, states: int) -> Job:
    """Both passes. cirkit has no such parameters of its own, so PyTorch maps it over the rows."""
    torch = module("torch")
    x = torch.from_numpy(draw.random.integers(states, size=(rows, variables)))

    def ours() -> Call:
        circuits = module("plait.circuits")
        graph = circuits.random_binary_tree(variables)
        circuit = circuits.build(graph, f"categorical:{states}", units=units)
        function = module("plait.circuits.torch").CircuitModule(circuit, own_parameters=False)
        raw = torch.randn(rows, function.size, requires_grad=True)
        return lambda: torch.autograd.grad(function(x, raw).sum(), raw)

    def theirs() -> Call:
        symbolic = module("cirkit.templates.data_modalities").tabular_data(
            "random-binary-tree",
            num_features=variables,
            input_layers={"name": "categorical", "args": {"num_categories": states}},
            num_input_units=units,
            sum_product_layer="cp",
            num_sum_units=units,
        )
        context = module("cirkit.pipeline").PipelineContext(
            "torch", semiring="lse-sum", fold=True, optimize=True
        )
        circuit = context.compile(symbolic)
        raw = {
            name: torch.randn(rows, *p.shape, requires_grad=True)
            for name, p in circuit.named_parameters()
        }
        module("cirkit.backend.torch.utils").SafeLog.generate_vmap_rule = True
        mapped = torch.func.vmap(partial(torch.func.functional_call, circuit))
        return lambda: torch.autograd.grad(mapped(raw, x[:, None]).sum(), list(raw.values()))

    title = f"Parameters by row, {rows} × {variables}, {units} units, {states} states"
    return Job(title, ours, {"cirkit": theirs})


def complex_square(draw: Draw, rows: int, variables: int, units: int) -> Job:
    """Normalised scores of |c|². cirkit scores c, and keeps ln Z from before."""
    x = draw.random.integers(4, size=(rows, variables))

    def ours() -> Call:
        circuits = module("plait.circuits")
        graph = circuits.random_binary_tree(variables)
        root = circuits.build(graph, "embedding:4", units=units, activation="none", complex=True)
        return partial(circuits.square(root).log_likelihood, x)

    def theirs() -> Call:
        weights = module("cirkit.templates.utils").Parameterization(dtype="complex")
        symbolic = module("cirkit.templates.data_modalities").tabular_data(
            "random-binary-tree",
            num_features=variables,
            input_layers={"name": "embedding", "args": {"num_states": 4}},
            num_input_units=units,
            sum_product_layer="cp",
            num_sum_units=units,
            sum_weight_param=weights,
        )
        context = module("cirkit.pipeline").PipelineContext(
            "torch", semiring="complex-lse-sum", fold=True, optimize=True
        )
        circuit, torch = context.compile(symbolic), module("torch")
        return partial(torch.no_grad()(lambda own: 2 * circuit(own).real), torch.from_numpy(x))

    return Job(f"Complex square, {rows:,} × {variables}, {units} units", ours, {"cirkit": theirs})


def jobs(draw: Draw) -> Iterator[Job]:
    yield from mixtures(
        draw.rows(draw.size(2000, 6000), draw.size(200, 800), draw.precision()), draw.size(32, 256)
    )
    yield from mixtures(
        draw.rows(draw.size(50_000, 200_000), draw.size(2, 20), draw.precision()), draw.size(2, 32)
    )
    yield parameters_by_row(
        draw, draw.size(128, 512), draw.size(8, 32), draw.size(3, 8), draw.size(2, 16)
    )
    bits = (draw.rows(draw.size(5000, 20000), draw.size(200, 1000), "float32", 30) > 0).astype(
        np.float32
    )
    yield Job(
        f"Chow-Liu tree, {len(bits):,} × {bits.shape[1]} bits",
        lambda: partial(module("plait.circuits").chow_liu_tree, bits),
        {"NumPy and SciPy": lambda: partial(plain_chow_liu, bits)},
    )
    table = draw.rows(draw.size(400, 2000), draw.size(5, 30), "float64", 30)
    x, held_out = np.array_split(np.sinh(table / table.std(axis=0)), 2)
    yield Job(
        f"`DensityEstimator`, {len(x):,} × {x.shape[1]}",
        fitting("plait.circuits.DensityEstimator", x),
        {"mixtures chosen by BIC": lambda: partial(best_by_bic, x)},
        lambda model: -model.score_samples(held_out).mean(),
    )
    for rows in (1, draw.size(200, 2000)):
        yield complex_square(draw, rows, draw.size(32, 128), draw.size(16, 48))
