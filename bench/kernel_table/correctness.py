"""Judges an output by how near it is to a more precise run of PyTorch, beside how near eager itself comes."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from burnish.pytorch.problem import converted
from kernel_table.records import EAGER, Verdict

_CHUNK = 2**26  # elements that are compared at once
_PIECES = 8
_CONVOLUTIONS = {getattr(torch, f"{kind}{rank}d") for kind in ["conv", "conv_transpose"] for rank in [1, 2, 3]}

type Triple = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # Burnish's, eager's, the reference's


class SignedDraws(torch.overrides.TorchFunctionMode):
    """Makes torch.rand draw from the normal distribution. Inputs keep their structure, such as being triangular."""

    def __torch_function__(self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (torch.randn if function is torch.rand else function)(*args, **(kwargs or {}))


class ConvolutionsInTf32(torch.overrides.TorchFunctionMode):
    """Rounds every convolution's operands as PyTorch's flag permits. cuDNN does so only where that is quicker."""

    def __torch_function__(self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _CONVOLUTIONS and args[0].dtype == torch.float32:
            args = (*(((x.view(torch.int32) + 2**12) & -(2**13)).view(torch.float32) for x in args[:2]), *args[2:])
        return function(*args, **(kwargs or {}))


def randomize_flat_weights(model: torch.nn.Module) -> None:
    """A norm starts with weights of one and biases of zero, which would hide a step that was dropped."""
    statistics = [buffer for name, buffer in model.named_buffers() if name.endswith(("running_mean", "running_var"))]
    for tensor in [*model.parameters(), *statistics]:
        if tensor.is_floating_point() and tensor.numel() > 1 and tensor.min() == tensor.max():
            tensor.add_(torch.empty_like(tensor).uniform_(-0.5, 0.5))


class Errors:
    """The largest value and the sum of squares of: Burnish's error, eager's error, and the reference itself."""

    def __init__(self, dtype: torch.dtype) -> None:
        self._largest = torch.zeros(3, dtype=torch.float64)
        self._squares = torch.zeros(3, dtype=torch.float64)
        self._least, self._greatest, self._count = math.inf, -math.inf, 0
        # Where eager happens to be exact, one step of a half or a few of float32 are still allowed.
        self._slack = torch.finfo(dtype).eps * (1 if dtype.itemsize == 2 else 8) if dtype.is_floating_point else 0

    def add(self, triple: Triple) -> None:
        wide = torch.float64 if triple[0].dtype.itemsize > 2 else torch.float32
        for chunks in zip(*(tensor.reshape(-1).split(_CHUNK) for tensor in triple), strict=True):
            own, eager, reference = (chunk.to(wide) for chunk in chunks)
            if not own.numel():
                continue
            agrees = (own == eager) | (own.isnan() & eager.isnan())
            own_error = (own - reference).masked_fill_(agrees & ~eager.isfinite(), 0).nan_to_num_(math.inf, math.inf)
            values = [own_error, (eager - reference).nan_to_num_(0, 0, 0), reference.nan_to_num(0, 0, 0)]
            norm = functools.partial(torch.linalg.vector_norm, dtype=torch.float64)  # squares may overflow float32
            norms = torch.stack([norm(each, order) for order in [math.inf, 2] for each in values])
            least, greatest, *found = torch.cat([torch.stack(values[2].aminmax()), norms]).tolist()
            self._largest = self._largest.maximum(torch.tensor(found[:3], dtype=torch.float64))
            self._squares += torch.tensor(found[3:], dtype=torch.float64) ** 2
            self._least, self._greatest = min(self._least, least), max(self._greatest, greatest)
            self._count += own.numel()

    @property
    def share_of_allowed(self) -> float:
        shares = [0.0]
        for factor, measures in [(4, self._largest), (2, self._squares.sqrt())]:
            own, eager, size = measures.tolist()
            allowed = factor * eager + self._slack * size
            shares.append(0.0 if own == 0 else own / allowed if 0 < allowed < math.inf else math.inf)
        return max(shares)

    @property
    def eager_agrees(self) -> bool:
        _, eager, size = self._squares.sqrt().tolist()
        return bool(eager <= (4 * self._slack + 1e-3) * size)

    @property
    def is_constant(self) -> bool:
        return self._count > 1 and self._least == self._greatest


def judge(outputs: Any, model: torch.nn.Module, inputs: list[Any], dtype: torch.dtype) -> Verdict:
    """Where the reference does not fit in memory it runs on pieces of the batch, if the model treats those apart."""
    own = _tensors(outputs)
    may_round = torch.backends.cudnn.allow_tf32 and all(tensor.is_cuda for tensor in own)
    with ConvolutionsInTf32() if may_round else contextlib.nullcontext():
        eager = _tensors(model(*inputs))
    if [(x.dtype, x.shape) for x in own] != [(x.dtype, x.shape) for x in eager]:
        return Verdict(math.inf, "eager's shapes and types", False)
    wide = torch.float64 if dtype == torch.float32 else torch.float32
    name = str(wide).removeprefix("torch.")

    def compare(parts: list[slice | None]) -> list[Errors]:
        precise = copy.deepcopy(model).to(wide)
        errors = [Errors(tensor.dtype) for tensor in own]
        for part in parts:
            references = _tensors(precise(*converted(_cut(inputs, part), wide)))
            for each, *triple in zip(errors, _cut(own, part), _cut(eager, part), references, strict=True):
                if triple[0].shape != triple[2].shape:
                    raise RuntimeError("the model mixes the rows of its batch")
                each.add((triple[0], triple[1], triple[2]))
            del references, triple
        return errors

    with _precise_kernels():
        with contextlib.suppress(RuntimeError):  # out of memory, or too large for one of PyTorch's kernels
            return _verdict(compare([None]), name)
        with contextlib.suppress(RuntimeError, TypeError):
            step = math.ceil(len(inputs[0]) / _PIECES)
            errors = compare([slice(start, start + step) for start in range(0, len(inputs[0]), step)])
            if all(each.eager_agrees for each in errors):
                return _verdict(errors, f"{name} in pieces")
    errors = [Errors(tensor.dtype) for tensor in own]
    for each, mine, theirs in zip(errors, own, eager, strict=True):
        each.add((mine, theirs, theirs))
    return _verdict(errors, EAGER)


def _verdict(errors: list[Errors], reference: str) -> Verdict:
    return Verdict(max(each.share_of_allowed for each in errors), reference, all(each.is_constant for each in errors))


def _tensors(outputs: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(outputs) if isinstance(leaf, torch.Tensor)]


def _cut(values: list[Any], part: slice | None) -> list[Any]:
    """Takes `part` of each tensor that has as many rows as the first."""
    if part is None:
        return values
    return [x[part] if isinstance(x, torch.Tensor) and x.shape[:1] == values[0].shape[:1] else x for x in values]


@contextlib.contextmanager
def _precise_kernels() -> Iterator[None]:
    cudnn = torch.backends.cudnn
    saved = cudnn.benchmark, cudnn.allow_tf32
    cudnn.benchmark = cudnn.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.allow_tf32 = saved
