"""The graphs of src/fourier as PyTorch operators, which autograd and torch.compile understand."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from burnish import InputError, _core
from burnish.pytorch.serialize import dtype_name, tf32_allowed
from burnish.pytorch.stitch import callable_on_tensors


class Adapter(NamedTuple):
    """As in src/fourier/adapter.hpp. Layers that agree in all of this share their kernels."""

    in_features: int
    out_features: int
    experts: int
    top_k: int
    coefficients: int
    band_frequencies: int
    out_frequencies: int
    scale: float
    dtype: str
    parameter_dtype: str
    allows_tf32: bool

    def forward(self) -> _core.Graph:
        return _core.FourierAdapter(*self).forward()

    def backward(self, balance: float, reaches_input: bool) -> _core.Graph:
        return _core.FourierAdapter(*self).backward(balance, reaches_input)

    def weight_change(self) -> _core.Graph:
        return _core.FourierAdapter(*self).weight_change()


@functools.cache
def _compiled(device: torch.device, make_graph: Callable[..., _core.Graph], *settings: Any) -> _core.TorchProgram:
    graph = make_graph(*settings)
    dtypes = [getattr(torch, dtype) for dtype, _ in _core.output_types(graph)]
    return callable_on_tensors(_core.Program(graph, str(device)), dtypes, device)


def run(recipe: tuple[Any, ...], tensors: Sequence[Tensor], *sizes: int) -> list[Tensor]:
    """`recipe` is a function that makes a graph, and its arguments. `sizes` are the values of the graph's symbols."""
    device, *others = {tensor.device for tensor in tensors}
    if others:
        raise InputError(f"a Fourier adapter and its input must be on one device, but are on {device} and {others[0]}")
    return _compiled(device, *recipe)(*sizes, *(tensor.detach().contiguous() for tensor in tensors))


def _adapter_of(sizes: Sequence[int], scale: float, activations: Tensor, router: Tensor) -> Adapter:
    allows_tf32 = activations.dtype == torch.float32 and tf32_allowed(activations.device)["products"]
    types = dtype_name(activations.dtype), dtype_name(router.dtype)
    return Adapter._make([*map(int, sizes), scale, *types, allows_tf32])


def _traced(graph: _core.Graph, like: Tensor) -> list[Tensor]:
    return [
        like.new_empty([like.shape[0] if size is None else size for size in shape], dtype=getattr(torch, dtype))
        for dtype, shape in _core.output_types(graph)
    ]


def _forward(
    x: Tensor,
    frozen: Tensor,
    coefficients: Tensor,
    router: Tensor,
    in_frequencies: Tensor,
    out_frequencies: Tensor,
    places: Tensor,
    sizes: list[int],
    scale: float,
    balance: float,  # for the backward pass
) -> list[Tensor]:
    tensors = x, frozen, coefficients, router, in_frequencies, out_frequencies, places
    return run((Adapter.forward, _adapter_of(sizes, scale, x, router)), tensors, len(x))


def _traced_forward(x: Tensor, _frozen: Tensor, _coefficients: Tensor, router: Tensor, *rest: Any) -> list[Tensor]:
    *_, sizes, scale, _ = rest
    return _traced(_adapter_of(sizes, scale, x, router).forward(), x)


def _backward(given: list[Tensor], sizes: list[int], scale: float, balance: float, reaches_input: bool) -> list[Tensor]:
    return run((Adapter.backward, _adapter_of(sizes, scale, *given[:2]), balance, reaches_input), given, len(given[0]))


def _traced_backward(given: list[Tensor], sizes: list[int], scale: float, *options: Any) -> list[Tensor]:
    return _traced(_adapter_of(sizes, scale, *given[:2]).backward(*options), given[0])


def _keep(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _, _, _, router, _, _, places, *ctx.settings = inputs
    ctx.save_for_backward(router, places, *output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, gradients: list[Tensor | None]) -> tuple[Tensor | None, ...]:
    unused = (None,) * 6
    if (gradient := gradients[0]) is None:
        return None, None, None, None, *unused
    coefficients, router, *x = backward([gradient, *ctx.saved_tensors], *ctx.settings, ctx.needs_input_grad[0])
    return x[0] if x else None, gradient, coefficients, router, *unused


forward = torch.library.custom_op("burnish::fourier", _forward, mutates_args=())
backward = torch.library.custom_op("burnish::fourier_backward", _backward, mutates_args=())
forward.register_fake(_traced_forward)
backward.register_fake(_traced_backward)
forward.register_autograd(_differentiate, setup_context=_keep)
