"""Each case is a function and its inputs. Its gradients, with no operator left to PyTorch, are compared with eager's."""
# ruff: noqa: E501 (a case stays on one line)

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_checks import Indices, assert_as_precise, compiled, fresh_torch, interpreted, make_inputs  # noqa: F401

M = (5, 12)
LINE = (2, 4, 9)
IMAGE = (2, 4, 7, 8)
VOLUME = (2, 2, 4, 5, 6)
HEADS = (2, 4, 6, 8)
attend = F.scaled_dot_product_attention


def total(*functions):
    """One result, so that a gradient which reaches several functions needs no more tracing than one."""
    return lambda *inputs: torch.cat([function(*inputs).flatten() for function in functions])


CASES = {
    "convolution": (lambda x, w, b: F.conv2d(x, w, b, padding=1), IMAGE, (6, 4, 3, 3), (6,)),
    "strided and grouped": (lambda x, w: F.conv2d(x, w, None, (2, 3), (1, 0), (2, 1), 2), IMAGE, (6, 2, 3, 2)),
    "depthwise and pointwise": (lambda x, v, w: F.conv2d(F.conv2d(x, v, groups=4), w, stride=2), IMAGE, (4, 1, 3, 3), (3, 4, 1, 1)),
    "transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2), IMAGE, (4, 3, 3, 3), (6,)),
    "1-D and 3-D": (lambda x, v, y, w: F.conv1d(x, v, stride=2).sum() * F.conv3d(y, w, padding=1), LINE, (3, 4, 2), VOLUME, (3, 2, 2, 3, 1)),
    "max pools": (total(lambda x: F.max_pool2d(x.relu(), 3, 2, 1), lambda x: F.max_pool2d(x, 2, ceil_mode=True), lambda x: F.adaptive_max_pool2d(x, 3)), IMAGE),
    "average pools": (total(lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), lambda x: F.adaptive_avg_pool2d(x, (3, 4))), IMAGE),
    "pools of volumes": (total(lambda x: F.max_pool3d(x, 2), lambda x: F.avg_pool3d(x, 2), lambda x: F.adaptive_avg_pool3d(x, 3), lambda x: F.adaptive_max_pool3d(x, 2)), VOLUME),
    "upsampling": (total(lambda x: F.interpolate(x, scale_factor=2), lambda x: F.interpolate(x, (9, 11), mode="bilinear"), lambda x: F.pixel_shuffle(x, 2)), IMAGE),
    "padding": (total(*(lambda x, mode=mode: F.pad(x, (1, 2, 2, 0), mode) for mode in ["constant", "reflect", "replicate", "circular"])), IMAGE),
    "norms of images": (total(lambda x, w, b: F.batch_norm(x, None, None, w, b, True), lambda x, w, b: F.group_norm(x, 2, w, b), lambda x, w, b: F.instance_norm(x, weight=w, bias=b)), IMAGE, (4,), (4,)),
    "norms of rows": (total(lambda x, w, b: F.layer_norm(x, (12,), w, b), lambda x, w, b: F.rms_norm(x, (12,), w, 1e-6), lambda x, w, b: F.normalize(x)), M, (12,), (12,)),
    "activations": (total(F.relu, F.leaky_relu, F.gelu, F.silu, F.elu, F.mish, F.softplus, F.hardswish, F.relu6, F.logsigmoid, F.glu, torch.sigmoid, torch.tanh), M),
    "attention": (total(attend, lambda q, k, v: attend(q, k, v, is_causal=True, scale=0.3)), HEADS, HEADS, HEADS),
    "attention to itself": (lambda x: attend(x, x, x, torch.ones(6, 6).triu() > 0), HEADS),
    "grouped queries": (lambda q, k, v: attend(q, k, v, enable_gqa=True), HEADS, (2, 2, 5, 8), (2, 2, 5, 8)),
    "embedding": (lambda w, i: F.embedding(i, w, padding_idx=1), M, Indices(5, (3, 7))),
    "indexing": (total(lambda x, i: x[i], lambda x, i: x.gather(1, i[:, None]), lambda x, i: x.index_select(1, i), lambda x, i: x[1:4, ::2], lambda x, i: x.max(1).values), M, Indices(5, (5,))),
    "class losses": (total(F.cross_entropy, lambda x, t: F.cross_entropy(x, t, label_smoothing=0.1, ignore_index=2)), M, Indices(12, (5,))),
    "loss of each pixel": (F.cross_entropy, IMAGE, Indices(4, (2, 7, 8))),
    "other losses": (total(F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, lambda x, y: F.binary_cross_entropy_with_logits(x, y.sigmoid())), M, M),
}  # fmt: skip

CPU_SAMPLE = ["strided and grouped", "depthwise and pointwise", "transposed", "attention to itself"]


def gradients_of(function, inputs):
    """Of every float among the inputs, for a fixed gradient of the result."""
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    result = function(*inputs)
    seed = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).bfloat16().to(result)
    return torch.autograd.grad(result, [x for x in inputs if x.requires_grad], seed)


def assert_gradients_match(function, inputs, through):
    actual, eager = gradients_of(through(function), inputs), gradients_of(function, inputs)
    precise = gradients_of(function, [x.double() if x.is_floating_point() else x for x in inputs])
    assert_as_precise(actual, eager, precise)


@pytest.mark.parametrize("name", CASES)
def test_importer(name):
    function, *specs = CASES[name]
    assert_gradients_match(function, make_inputs(specs), interpreted)


@pytest.mark.parametrize("name", CASES)
def test_kernels(name, device, request):
    if device == "cpu" and name not in CPU_SAMPLE and not request.config.getoption("--every-cpu-kernel"):
        pytest.skip("needs --every-cpu-kernel")
    function, *specs = CASES[name]
    assert_gradients_match(function, make_inputs(specs, device), compiled)


@pytest.mark.parametrize("name", ["convolution", "max pools", "attention to itself"])
def test_importer_in_bfloat16(name):
    function, *specs = CASES[name]
    assert_gradients_match(function, make_inputs(specs, dtype=torch.bfloat16), interpreted)


def test_a_batch_of_any_size_trains_as_in_eager(device):
    model = nn.Sequential(nn.Conv2d(4, 16, 3), nn.ReLU(), nn.MaxPool2d(2)).to(device)
    call = compiled(model)
    for batch in [3, 5]:
        x = torch.randn(batch, *IMAGE[1:], device=device)
        torch._dynamo.mark_dynamic(x, 0)
        actual, expected = (torch.autograd.grad(f(x).square().mean(), list(model.parameters())) for f in [call, model])
        torch.testing.assert_close(actual, expected)
