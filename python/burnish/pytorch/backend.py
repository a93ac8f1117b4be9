"""`torch.compile(model, backend="burnish")`"""

import functools
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx import GraphModule

from burnish import Error, InputError, UnsupportedError, _core
from burnish.pytorch.decompositions import decompositions
from burnish.pytorch.partition import Partition
from burnish.pytorch.stitch import Stitcher

_log = logging.getLogger("burnish.algebra")
_OLDEST_GPU = (8, 0)


class FallbackWarning(UserWarning):
    """Part of a model runs in PyTorch."""


@dataclass(frozen=True)
class Options:
    strict: bool = False
    tune: bool = False
    budget: float = 60.0  # seconds of tuning for each graph


def backend(
    module: GraphModule, example_inputs: list[Any], *, mode: str | None = None, options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in options or {} if name not in known]:
        raise InputError(f"Burnish has no option {unknown[0]!r}; its options are {', '.join(known)}")
    settings = Options(**{"tune": (mode or "").startswith("max-autotune"), **(options or {})})
    if gpu := _foreign_gpu(example_inputs):
        cause = f"Burnish's kernels need an NVIDIA GPU of sm_80 or later, but this is {gpu}"
        if settings.strict:
            raise UnsupportedError(f"{cause}; without 'strict' Inductor would compile the model")
        _warn_once(f"{cause}: Inductor compiles the model instead")
        return _by_inductor(module, example_inputs, mode)
    _guard_signs(module)
    compiler = aot_autograd(fw_compiler=functools.partial(compile_graph, settings), decompositions=decompositions())
    compiled: Callable[..., Any] = compiler(module, example_inputs)
    return compiled


def _foreign_gpu(inputs: list[Any]) -> str | None:
    """The name of a GPU that holds one of the inputs, and for which Burnish has no kernels."""
    for device in {value.device for value in inputs if isinstance(value, torch.Tensor) and value.is_cuda}:
        if torch.version.hip or torch.cuda.get_device_capability(device) < _OLDEST_GPU:
            return str(torch.cuda.get_device_name(device))
    return None


def _by_inductor(module: GraphModule, inputs: list[Any], mode: str | None) -> Callable[..., Any]:
    settings = torch._inductor.list_mode_options(mode or "default")
    compiled: Callable[..., Any] = torch._dynamo.lookup_backend("inductor")(module, inputs, config_patches=settings)
    return compiled


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, FallbackWarning, stacklevel=1)


def _guard_signs(module: GraphModule) -> None:
    """Burnish's symbols are never negative. Comparing one, or reading its value, makes Dynamo guard on the answer."""
    for node in module.graph.find_nodes(op="placeholder"):
        value = node.meta.get("example_value")
        if isinstance(value, torch.SymInt) and value.node.has_hint() and value < 0:
            int(value)


def compile_graph(options: Options, module: GraphModule, _example_inputs: list[Any]) -> Any:
    partition = Partition(module.graph)
    fallbacks = [f"{node.target} ({reason})" for node, reason in partition.refused.items()]
    if fallbacks and options.strict:
        raise UnsupportedError(f"Burnish cannot compile {_listed(fallbacks)}; without 'strict' PyTorch would run it")

    stitcher = Stitcher(module, partition)
    for piece in partition.pieces:
        stitcher.run_in_pytorch(piece.before)
        try:
            stitcher.run_compiled(piece, functools.partial(compile_form, options))
        except Error as error:
            if options.strict:
                raise
            fallbacks.append(f"everything from {piece.nodes[0].name} to {piece.nodes[-1].name} ({error})")
            stitcher.run_in_pytorch(piece.nodes)
    if fallbacks:
        warnings.warn(f"Burnish left to PyTorch: {_listed(fallbacks)}", FallbackWarning, stacklevel=1)
    return make_boxed_func(stitcher.finish())


def compile_form(options: Options, text: str, device: torch.device) -> _core.Program:
    graph = _core.Graph.from_fx(text)
    if _log.isEnabledFor(logging.INFO):
        for rule in sorted(graph.algebraic_rules()):
            _log.info("rewrote by algebra: %s", rule)
    program = _core.Program(graph, str(device))
    if options.tune:
        program.tune(options.budget)  # stores its winners, where compile() finds them
    program.compile()
    return program


def _listed(items: list[str]) -> str:
    return "; ".join(dict.fromkeys(items))
