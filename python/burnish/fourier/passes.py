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
    return _compiled(device, *recipe)(*sizes, *(tensor.contiguous() for tensor in tensors))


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
) -> list[Tensor]:
    tensors = x, frozen, coefficients, router, in_frequencies, out_frequencies, places
    return run((Adapter.forward, _adapter_of(sizes, scale, x, router)), tensors, len(x))


def _traced_forward(x: Tensor, _frozen: Tensor, _coefficients: Tensor, router: Tensor, *rest: Any) -> list[Tensor]:
    *_, sizes, scale = rest
    return _traced(_adapter_of(sizes, scale, x, router).forward(), x)


def _backward(given: list[Tensor], sizes: list[int], scale: float, balance: float, reaches_input: bool) -> list[Tensor]:
    return run((Adapter.backward, _adapter_of(sizes, scale, *given[:2]), balance, reaches_input), given, len(given[0]))


def _traced_backward(given: list[Tensor], sizes: list[int], scale: float, *options: Any) -> list[Tensor]:
    return _traced(_adapter_of(sizes, scale, *given[:2]).backward(*options), given[0])


_forward_operator = torch.library.custom_op("burnish::fourier", _forward, mutates_args=())
_backward_operator = torch.library.custom_op("burnish::fourier_backward", _backward, mutates_args=())
_forward_operator.register_fake(_traced_forward)
_backward_operator.register_fake(_traced_backward)


def _is_traced(tensor: Tensor) -> bool:
    """Only tracing needs the operators, whose dispatch takes the host longer than the kernels take a GPU."""
    return bool(torch.compiler.is_compiling()) or type(tensor) is not Tensor


def forward(x: Tensor, *rest: Any) -> list[Tensor]:
    """Takes what `_forward` does. Gives the adapted output, the gates, and more for the backward pass."""
    return (_forward_operator if _is_traced(x) else _forward)(x, *rest)


class Adapt(torch.autograd.Function):
    """The adapted output alone, with its gradients. `balance` comes before the inputs of `forward`."""

    @staticmethod
    def forward(ctx: Any, balance: float, *inputs: Any) -> Tensor:
        _, _, _, router, _, _, places, sizes, scale = inputs
        y, *kept = forward(*inputs)
        ctx.save_for_backward(router, places, *kept)
        ctx.settings = sizes, scale, balance
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        backward = _backward_operator if _is_traced(gradient) else _backward
        sizes, scale, balance = ctx.settings
        coefficients, router, *x = backward(
            [gradient, *ctx.saved_tensors], sizes, scale, balance, ctx.needs_input_grad[1]
        )
        return None, x[0] if x else None, gradient, coefficients, router, *[None] * 5
