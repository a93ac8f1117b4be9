"""Runs a function in Burnish and in PyTorch, and compares."""

import copy
from dataclasses import dataclass

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._pytree import tree_leaves, tree_map_only

from burnish import _core
from burnish.pytorch.decompositions import decompositions
from burnish.pytorch.serialize import Form, tf32_allowed


@pytest.fixture(autouse=True)
def fresh_torch():
    torch._dynamo.reset()
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@dataclass
class Indices:
    """Stands for random integers below `limit`, as a tuple stands for normal floats of that shape."""

    limit: int
    shape: tuple


def make_inputs(specs, device="cpu", dtype=torch.float32):
    def make(spec):
        if isinstance(spec, Indices):
            return torch.randint(spec.limit, spec.shape, device=device)
        return spec.to(device) if isinstance(spec, torch.Tensor) else torch.randn(spec, device=device).to(dtype)

    return [make(spec) for spec in specs]


def _interpreted(module, _inputs):
    form = Form(tf32_allowed(torch.device("cpu")))
    placeholders = module.graph.find_nodes(op="placeholder")
    for node in placeholders:
        form.add_input(node)
    for node in module.graph.nodes:
        if node.op == "call_function":
            form.add_node(node)
    results = module.graph.output_node().args[0]  # None for an input that takes no gradient
    for node in filter(None, results):
        form.add_output(node)
    graph = _core.Graph.from_fx(form.text())
    constants = [getattr(module, node.target) for node in form.inputs[len(placeholders) :]]

    def run(*inputs):
        outputs = graph.interpret([_core.Tensor(tensor.detach().contiguous()) for tensor in [*inputs, *constants]])
        tensors = (torch.from_dlpack(output.array()) for output in outputs)
        return [node and next(tensors) for node in results]

    return make_boxed_func(run)


def _traced(function):
    """Given one of PyTorch's own functions, Dynamo may silently run it as it is."""
    return lambda *inputs: function(*inputs)


def interpreted(function):
    """The importer alone, with no compiler behind it."""
    backend = aot_autograd(fw_compiler=_interpreted, decompositions=decompositions())
    return torch.compile(_traced(function), backend=backend, fullgraph=True)


def compiled(function, **arguments):
    return torch.compile(_traced(function), backend="burnish", fullgraph=True, options={"strict": True}, **arguments)


def assert_matches_eager(function, inputs, through=compiled):
    is_module = isinstance(function, torch.nn.Module)
    twins = [copy.deepcopy(function) if is_module else function for _ in range(2)]
    precise_inputs = tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, inputs)
    with torch.no_grad():
        actual = tree_leaves(through(function)(*inputs))
        eager = tree_leaves(twins[0](*inputs))
        precise = tree_leaves((twins[1].double() if is_module else twins[1])(*precise_inputs))
    assert_as_precise(actual, eager, precise)
    for own, expected in zip(actual, eager, strict=True):
        if through is not interpreted and own.numel():
            assert _significant_strides(own) == _significant_strides(expected)


def assert_as_precise(actual, eager, precise):
    """The error from float64 may be a few times eager's own, or a few roundings of the largest value."""
    for own, expected, reference in zip(actual, eager, precise, strict=True):
        if not expected.is_floating_point():
            torch.testing.assert_close(own, expected, rtol=0, atol=0)
        elif expected.numel():
            error = (expected - reference).nan_to_num(0, 0, 0).abs().max().item()
            rounding = torch.finfo(expected.dtype).eps * expected.nan_to_num(0, 0, 0).abs().max().item()
            allowed = 4 * error + rounding * (1 if expected.dtype.itemsize == 2 else 8)
            torch.testing.assert_close(own, expected, rtol=0, atol=allowed, equal_nan=True)
        assert own.shape == expected.shape


def _significant_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
