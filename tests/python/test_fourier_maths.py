"""Fourier adapters against their dense definition. Most cases run their graphs on the host interpreter."""

import functools

import pytest
import torch
from fourier_checks import own_step, randomize, relative_errors, weight_changes
from torch import nn
from torch_checks import fresh_torch  # noqa: F401

from burnish import InputError, _core, fourier
from burnish.fourier import passes


@pytest.fixture
def interpreted(monkeypatch):
    @functools.cache
    def program(_device, make_graph, *settings):
        graph = make_graph(*settings)

        def run(*arguments):
            outputs = graph.interpret([_core.Tensor(each) for each in arguments if isinstance(each, torch.Tensor)])
            return [torch.from_dlpack(output.array()).clone() for output in outputs]

        return run

    monkeypatch.setattr(passes, "_compiled", program)


def adapted(inputs, outputs, dtype=torch.float64, device="cpu", **settings):
    model = nn.Sequential(nn.Linear(inputs, outputs, dtype=dtype, device=device))
    return fourier.apply(model, **settings)[0]


def batch_for(layer, tokens=6):
    like = {"dtype": layer.weight.dtype, "device": layer.weight.device}
    return torch.randn(tokens, layer.in_features, **like), torch.randn(tokens, layer.out_features, **like)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("inputs", "outputs", "settings"),
    [
        (8, 8, {"experts": 1}),  # the whole spectrum, with the four bins that are their own conjugates
        (7, 7, {"experts": 2, "top_k": 1}),
        (12, 5, {"experts": 3, "top_k": 3}),
        (9, 14, {"experts": 4, "top_k": 2, "bands": "random"}),
        (37, 26, {"experts": 3, "coefficients": 5, "frequencies": 6}),
        (16, 16, {"experts": 2, "coefficients": 20, "frequencies": 2}),  # the grid has to grow
        (1, 1, {"experts": 1}),
    ],
)
def test_outputs_and_gradients_match_the_dense_definition(interpreted, inputs, outputs, settings, training):
    layer = randomize(adapted(inputs, outputs, **settings)).train(training)
    assert max(relative_errors(layer, *batch_for(layer))) < 1e-12
    changes = weight_changes(layer, layer.coefficients.detach())
    assert changes.imag.abs().max() < 1e-14
    torch.testing.assert_close(layer.weight_change(), changes.real.sum(0), rtol=0, atol=1e-13)


def test_compiled_kernels_match_it_in_float64(device):
    layer = randomize(adapted(21, 10, device=device, experts=3, coefficients=7))
    assert max(relative_errors(layer, *batch_for(layer, 9))) < 1e-12


@pytest.mark.parametrize(("inputs", "outputs", "tokens"), [(384, 1536, 1024), (1001, 250, 77)])
def test_gpu_kernels_match_it_in_bfloat16(gpu, inputs, outputs, tokens):
    layer = randomize(adapted(inputs, outputs, torch.bfloat16, gpu))
    # A result has passed through up to eight roundings, each of half an epsilon at most.
    assert max(relative_errors(layer, *batch_for(layer, tokens))) < 4 * torch.finfo(torch.bfloat16).eps


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_an_untrained_adapter_changes_nothing(interpreted, dtype):
    layer = adapted(10, 7, dtype)
    x, _ = batch_for(layer)
    assert torch.equal(layer(x), layer.base_layer(x))


def test_experts_own_distinct_bands_and_no_coefficient_is_another_s_conjugate():
    layer = adapted(30, 12, experts=4)
    assert layer.in_frequencies.tolist() == torch.arange(16).view(4, 4).tolist()
    changes = torch.view_as_real(weight_changes(layer, torch.ones_like(layer.coefficients))).flatten(1)
    products = changes @ changes.T
    torch.testing.assert_close(products, products.diag().diag())
    inputs = layer.in_frequencies.flatten()
    bins = [(int(layer.out_frequencies[place // 16]), int(inputs[place % 16])) for place in layer.places.flatten()]
    assert len({frozenset([(u, v), (-u % 12, -v % 30)]) for u, v in bins}) == len(bins)


def test_a_token_takes_the_experts_of_its_loudest_bands(interpreted):
    layer = adapted(30, 4, experts=4, top_k=2)
    tones = torch.cos(2 * torch.pi / 30 * torch.tensor([[5.0], [13.0]], dtype=torch.float64) * torch.arange(30))
    gates = layer.gates(torch.stack([tones[0] + 2 * tones[1], 0 * tones[0]]))
    assert (gates != 0).tolist() == [[False, True, False, True], [True, True, False, False]]  # ties go to the first
    assert gates[0, 3] > gates[0, 1]


def test_the_balance_loss_spreads_the_load(interpreted):
    def busiest_share(balance):
        torch.manual_seed(0)
        layer = randomize(adapted(12, 3, experts=3, top_k=1, balance=balance))
        layer.router.data[0, -1] += 3
        optimizer = torch.optim.Adam([layer.router], 0.1)
        for _ in range(25):
            x, gradient = batch_for(layer, 32)
            layer.router.grad = own_step(layer, x, gradient)[-1] + own_step(layer, x, -gradient)[-1]  # the task cancels
            optimizer.step()
        return (layer.gates(batch_for(layer, 200)[0]) != 0).double().mean(0).max()

    assert busiest_share(0.1) < 0.55 < 0.8 < busiest_share(0)


def test_the_balance_loss_follows_the_loss_s_scale_and_ignores_padding(interpreted):
    layer = randomize(adapted(12, 5, experts=3))
    x, gradient = batch_for(layer)
    padded = own_step(layer, torch.cat([x, x[:1].expand(20, -1)]), 1024 * torch.cat([gradient, torch.zeros(20, 5)]))
    torch.testing.assert_close(padded[-1], 1024 * own_step(layer, x, gradient)[-1])


@pytest.mark.parametrize(("inputs", "outputs", "coefficients"), [(32, 32, 16), (256, 32, 32), (32, 256, 64)])
def test_a_step_moves_the_output_as_far_at_any_width(interpreted, inputs, outputs, coefficients):
    layer = adapted(inputs, outputs, experts=1, coefficients=coefficients, frequencies=16)
    x, gradient = batch_for(layer, 16)
    layer.coefficients.grad = own_step(layer, x, gradient)[-1]
    torch.optim.Adam([layer.coefficients], 1e-3).step()
    moved = (layer(x) - layer.base_layer(x)).square().mean().sqrt().item()
    assert moved == pytest.approx(1e-3 * layer.config.scale * 2**0.5, rel=0.25)


def test_too_many_coefficients_are_refused_with_the_number_that_fits():
    with pytest.raises(InputError, match=r"layer '0': 44 coefficients .* 30 inputs, 12 outputs and 4 experts.* 43$"):
        adapted(30, 12, experts=4, coefficients=44)
    assert adapted(30, 12, experts=4, coefficients=43).places.shape == (4, 43)
