"""What a Fourier adapter computes, written densely in float64 with PyTorch's own inverse DFT."""

import math

import torch


def weight_changes(layer, coefficients):
    """[expert, out, in], and complex, so that a test can see that it is real."""
    experts, count = layer.places.shape
    inputs = layer.in_frequencies.flatten()
    u, v = layer.out_frequencies[layer.places // len(inputs)], inputs[layer.places % len(inputs)]
    expert = torch.arange(experts, device=u.device)[:, None]
    values = torch.view_as_complex(coefficients.double())
    spectra = values.new_zeros(experts, layer.out_features, layer.in_features).index_put((expert, u, v), values)
    spectra = spectra.index_put((expert, -u, -v), values.conj(), accumulate=True)
    gain = layer.config.scale * math.sqrt(layer.out_features / (2 * layer.config.top_k * count))
    return gain * torch.fft.ifft2(spectra, norm="ortho")


def probabilities(layer, x, router):
    energies = torch.fft.ifft(x, norm="ortho")[:, layer.in_frequencies].abs().square().mean(-1) / 2
    return torch.nn.functional.linear((energies + 1e-6).log(), router[:, :-1], router[:, -1]).softmax(-1)


def dense_step(layer, x, gradient, chosen=None):
    """The output for x, [token, in], and the gradients of x, the coefficients and the router.

    Rounding decides between experts that nearly tie, so a check of a lower precision gives its own `chosen`.
    """
    config = layer.config
    x, coefficients, router = (each.detach().double().requires_grad_() for each in (x, *own_parameters(layer)))
    chances = probabilities(layer, x, router)
    if chosen is None:
        chosen = torch.zeros_like(chances).scatter(1, chances.topk(config.top_k).indices, 1)
    gates = config.experts * chances * chosen
    changes = weight_changes(layer, coefficients).real
    y = torch.nn.functional.linear(x, layer.weight.double(), None if layer.bias is None else layer.bias.double())
    y = y + torch.einsum("te,tem->tm", gates, torch.einsum("tn,emn->tem", x, changes))
    *gradients, of_gates = torch.autograd.grad(y, [x, coefficients, router, gates], gradient.double(), True)

    if layer.training:
        weights = (of_gates * gates).detach().abs().sum(1, keepdim=True)
        loads = (weights * chosen).sum(0)
        balance = config.experts * (loads / loads.sum() * (weights * chances).sum(0)).sum()
        gradients[2] = gradients[2] + config.balance * torch.autograd.grad(balance, router)[0]
    return y.detach(), *gradients


def own_parameters(layer):
    return layer.coefficients, layer.router


def own_step(layer, x, gradient):
    """The same from the layer itself. One expert's router does not train."""
    x = x.detach().requires_grad_()
    y = layer(x)
    trained = [each for each in own_parameters(layer) if each.requires_grad]
    return y.detach(), *torch.autograd.grad(y, [x, *trained], gradient)


def relative_errors(layer, x, gradient):
    chosen = None if x.dtype == torch.float64 else layer.gates(x) != 0
    pairs = zip(own_step(layer, x, gradient), dense_step(layer, x, gradient, chosen), strict=False)
    return [((own - dense).norm() / dense.norm()).item() for own, dense in pairs]


def randomize(layer):
    """As if it had been trained."""
    with torch.no_grad():
        layer.coefficients.normal_(std=0.1)
        layer.router.add_(torch.randn_like(layer.router) / 10)
    return layer
