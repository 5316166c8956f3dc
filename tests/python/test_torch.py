"""The autograd module against cirkit's gradients, and against finite differences."""

import copy

import numpy as np
import plait
import pytest
import torch
from numpy.testing import assert_allclose
from plait import circuits as pc
from plait.circuits.torch import CircuitModule


@pytest.fixture(autouse=True)
def in_double():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture
def pipeline():
    return pytest.importorskip("cirkit.pipeline")


def cirkit_circuit(layer, inputs):
    from cirkit.templates import data_modalities, utils

    return data_modalities.image_data(
        (1, 3, 3),
        region_graph="quad-graph",
        input_layer=inputs,
        num_input_units=3,
        sum_product_layer=layer,
        num_sum_units=3,
        num_classes=2,
        sum_weight_param=utils.Parameterization(activation="softmax", initialization="normal"),
    )


@pytest.mark.parametrize("layer, inputs", [("cp", "categorical"), ("tucker", "gaussian")])
def test_values_and_gradients_equal_cirkits(pipeline, layer, inputs):
    context = pipeline.PipelineContext(semiring="lse-sum", fold=True, optimize=True)
    symbolic = cirkit_circuit(layer, inputs)
    theirs = context.compile(symbolic)
    ours = CircuitModule(pc.from_cirkit(symbolic, context, dtype="float64"), batch=16)
    x = torch.randint(256, (40, 9)) if inputs == "categorical" else torch.randn(40, 9)
    labels = torch.randint(2, (40,))
    outputs = ours(x), theirs(x)[:, 0]
    torch.testing.assert_close(*outputs)
    for logs in outputs:
        (torch.nn.functional.cross_entropy(logs, labels) - logs.mean()).backward()

    # The converter puts cirkit's gradients in our order, if they stand in for its parameters.
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter.copy_(parameter.grad)
    expected = pc.from_cirkit(symbolic, context, dtype="float64").raw_parameters()
    assert abs(expected).max() > 0.01
    assert_allclose(ours.raw.grad, expected, atol=1e-10)


def test_a_compiled_circuit_of_the_default_context_is_imported_in_one_call(pipeline):
    theirs = pipeline.compile(cirkit_circuit("cp", "categorical"))
    x = torch.randint(256, (5, 9))
    assert_allclose(pc.from_cirkit(theirs).log_likelihood(x), theirs(x)[:, 0].detach(), 1e-5)


def tiny(**options):
    return pc.build(pc.linear_tree(3), "categorical:2", units=2, dtype="float64", **options)


@pytest.mark.parametrize("groups", [(), (2,), (4,)])
@pytest.mark.parametrize("make", [tiny, lambda: pc.square(tiny(activation="none"))])
def test_given_parameters_get_the_gradients_of_finite_differences(make, groups):
    module = CircuitModule(make(), own_parameters=False)
    x = torch.tensor([[0, 1, 1], [1, torch.nan, 0], [1, 1, 1], [0, 0, 1]])
    raw = torch.randn(*groups, module.size, requires_grad=True)
    assert torch.autograd.gradcheck(lambda numbers: module(x, numbers), raw)
    last = module.update_circuit(raw.reshape(-1, module.size)[-1])
    assert_allclose(module(x, raw)[-1].detach(), last.log_likelihood(x)[-1])


def test_negative_values_give_the_logarithm_of_their_magnitude():
    circuit = tiny(activation="none", seed=1)
    x = torch.cartesian_prod(*[torch.tensor([0.0, 1])] * 3)
    values = circuit.evaluate(x, "sum-product")
    assert values.min() < 0
    module = CircuitModule(circuit, own_parameters=False, normalize=False)
    raw = torch.tensor(circuit.raw_parameters(), requires_grad=True)
    assert_allclose(module(x, raw).detach(), np.log(abs(values)))
    assert torch.autograd.gradcheck(lambda numbers: module(x, numbers), raw)


def test_two_forward_passes_may_come_before_the_backward_ones():
    module = CircuitModule(tiny())
    a, b = torch.zeros(2, 3), torch.ones(3, 3)
    (together,) = torch.autograd.grad(module(a).sum() + module(b).sum(), module.raw)
    apart = [torch.autograd.grad(module(x).sum(), module.raw)[0] for x in (a, b)]
    torch.testing.assert_close(together, sum(apart))


def test_a_network_learns_a_conditional_circuit():
    module = CircuitModule(tiny(), own_parameters=False)
    network = torch.nn.Embedding(2, module.size)
    x = torch.tensor([[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 0]])
    optimizer = torch.optim.Adam(network.parameters(), 0.3)
    for _ in range(80):
        optimizer.zero_grad()
        logs = module(x, network(torch.arange(2)))
        (-logs.mean()).backward()
        optimizer.step()
    assert_allclose(logs.detach().exp()[:, 0], [0.5, 0.5, 1, 1], atol=0.02)


def test_tensors_are_views_and_a_copy_of_the_module_is_its_own():
    module = CircuitModule(tiny())
    twin = copy.deepcopy(module)
    x = torch.ones(1, 3)
    before = module(x)
    with torch.no_grad():
        module.tensors()[0][:] = torch.tensor([[0.1, 0.9], [0.3, 0.7]]).log()
    assert_allclose(module.update_circuit().values(0), [[0.1, 0.9], [0.3, 0.7]])
    assert twin(x) == before != module(x)
    with pytest.raises(plait.Error, match="parameters have shape"):
        module(x, torch.zeros(3))


def test_estimators_take_tensors(digits):
    x, y = digits
    tensor = torch.tensor(x, requires_grad=True)
    model = plait.ml.GaussianNB().fit(tensor, torch.tensor(y))
    assert np.array_equal(model.theta_, plait.ml.GaussianNB().fit(x, y).theta_)
    assert np.array_equal(model.predict(tensor.bfloat16()), model.predict(x))
