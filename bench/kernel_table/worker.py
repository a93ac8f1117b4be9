"""What a worker process does with a problem."""

import functools
import gc
import logging.handlers
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.backends.registry import lookup_backend
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

import burnish
from burnish.pytorch.problem import Problem, float_type
from burnish.pytorch.timing import Work, device_seconds, wall_seconds
from kernel_table.correctness import SignedDraws, judge, randomize_flat_weights
from kernel_table.records import BURNISH, EAGER, Rates, Row, Settings


class CompiledOnly(Exception):
    """Ends a call once its graph has been compiled, before anything runs."""


class Compiler:
    """A back end of torch.compile that can hold back what it compiles. It is the same for both sides."""

    def __init__(self, side: str, settings: Settings) -> None:
        options: dict[str, Any] = {"strict": True}
        if settings.tuning_seconds:
            options |= {"tune": True, "budget": settings.tuning_seconds}
        self._backend = functools.partial(lookup_backend(side), **({"options": options} if side == BURNISH else {}))
        self.may_run = True
        self.has_run = False

    def __call__(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        compiled = self._backend(graph, inputs)

        def call(*arguments: Any) -> Any:
            if not self.may_run:
                raise CompiledOnly
            self.has_run = True
            return compiled(*arguments)

        return call

    def compile(self, model: torch.nn.Module) -> Any:
        self.has_run = False
        return torch.compile(model, backend=self, fullgraph=True, dynamic=False)


class Bench:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._device = torch.device(settings.device)
        if self._device.type == "cuda":
            self._device = torch.device("cuda", self._device.index or 0)
            torch.cuda.set_device(self._device)
        torch.set_grad_enabled(False)
        # Problems may share a forward function, such as nn.Sequential's.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
        # A warning from a layer would otherwise break the graph.
        torch._dynamo.config.reorderable_logging_functions.add(warnings.warn)
        warnings.simplefilter("ignore")
        torch.backends.cudnn.benchmark = settings.has_rival
        self._rewrites = logging.handlers.BufferingHandler(capacity=10_000)
        logging.getLogger("burnish.algebra").addHandler(self._rewrites)
        logging.getLogger("burnish.algebra").setLevel(logging.INFO)

        self._problems: dict[tuple[str, str], Problem] = {}
        self._compilers: dict[str, Compiler] = {}
        self._calls: dict[str, Work] = {}
        self._model: Any = None
        self._inputs: list[Any] = []
        # Dynamo's own start belongs to neither side's compile time.
        torch.compile(lambda x: x + 1, backend="aot_eager")(torch.zeros(1, device=self._device))

    def compile(self, row: Row, side: str) -> Row:
        """Runs nothing and holds no input, so that many workers can do it at once.

        cuDNN and Inductor choose their kernels by timing them in the first call, which has the device to itself.
        """
        if side == EAGER:
            self._problems[row.file, row.dtype] = Problem(Path(row.file), float_type(row.dtype))
            self._count_work(row)
            return row
        if side == BURNISH and self._settings.tuning_seconds:
            return row  # tuning needs the device to itself too
        problem = self._problems[row.file, row.dtype]
        compiler = self._compiler(side)
        compiled = compiler.compile(problem.model(self._device, training=self._settings.training))
        inputs = problem.hollow_inputs(self._device)
        compiler.may_run = False
        started = time.perf_counter()
        try:
            compiled(*inputs)
        except CompiledOnly:
            row.compile_seconds.setdefault(side, time.perf_counter() - started)
        except Exception as error:
            if isinstance(getattr(error, "inner_exception", None), burnish.Error):
                raise
            # The hollow inputs may be to blame, so the first call decides.
            print(f"{row.name}: {side} could not compile ahead: {error!s:.300}")
        finally:
            compiler.may_run = True
            self._note_rewrites(row)
            del compiled
            self.release()
        return row

    def first_call(self, row: Row, side: str) -> Row:
        if side == EAGER:
            problem = self._problems[row.file, row.dtype]
            torch.seed()
            self._model = problem.model(self._device, training=self._settings.training)
            randomize_flat_weights(self._model)
            with SignedDraws():
                self._inputs = problem.inputs(self._device)
        function = self._model if side == EAGER else self._compiler(side).compile(self._model)
        self._calls[side] = functools.partial(function, *self._inputs)
        started = time.perf_counter()
        outputs = self._calls[side]()
        self._wait()
        if side != EAGER:
            if not self._compiler(side).has_run:
                raise RuntimeError("PyTorch ran the model without tracing it")
            row.compile_seconds[side] = row.compile_seconds.get(side, 0) + time.perf_counter() - started
        if side == BURNISH:
            self._note_rewrites(row)
            row.verdict = judge(outputs, self._model, self._inputs, float_type(row.dtype))
        return row

    def time(self, row: Row, sides: list[str]) -> Row:
        calls = {side: self._calls[side] for side in sides}
        row.wall_seconds = wall_seconds(calls, self._device, budget=0.03)
        row.seconds = device_seconds(calls, self._device, budget=0.15 * len(calls))
        return row

    def release(self) -> None:
        """Hands the device's memory on to the other workers."""
        self._calls, self._model, self._inputs = {}, None, []
        gc.collect()
        gc.freeze()  # what is left stays, and need not be searched again
        if self._device.type == "cuda":
            torch._C._cuda_clearCublasWorkspaces()  # each may have been cut from a block of gigabytes
            torch.cuda.empty_cache()

    def rates(self, dtypes: list[str]) -> Rates:
        on_gpu = self._device.type == "cuda"
        source = torch.ones(2**28 if on_gpu else 2**25, device=self._device)
        target = torch.empty_like(source)
        # In a CUDA graph a plain copy goes to the copy engine, which is slower than a kernel that moves the same bytes.
        movers = [functools.partial(target.copy_, source), functools.partial(torch.neg, source, out=target)]
        copy = 2 * source.nbytes / min(map(self._seconds, movers))
        del source, target, movers
        products = {name: self._matrix_rate(float_type(name), 8192 if on_gpu else 512) for name in dtypes}
        if not on_gpu:  # a processor with no instructions for halves is better off widening them
            plain = self._matrix_rate(torch.float32, 512)
            products = {name: max(rate, plain) for name, rate in products.items()}
        convolutions = dict(products)
        for name in dtypes:
            if on_gpu and float_type(name) == torch.float32:  # PyTorch lets convolutions use TF32
                torch.backends.cuda.matmul.allow_tf32 = True
                convolutions[name] = self._matrix_rate(torch.float32, 8192)
                torch.backends.cuda.matmul.allow_tf32 = False
        self.release()
        name = torch.cuda.get_device_name(self._device) if on_gpu else f"CPU, {torch.get_num_threads()} threads"
        return Rates(name, str(torch.__version__), copy, products, convolutions)

    def is_usable(self) -> bool:
        """A fault in a kernel spoils the process's CUDA context for good."""
        try:
            self._wait()
            torch.rand(1, device=self._device).item()
        except RuntimeError:
            return False
        return True

    def _note_rewrites(self, row: Row) -> None:
        row.uses_algebra = row.uses_algebra or bool(self._rewrites.buffer)
        self._rewrites.flush()

    def _compiler(self, side: str) -> Compiler:
        if side not in self._compilers:
            self._compilers[side] = Compiler(side, self._settings)
        return self._compilers[side]

    def _count_work(self, row: Row) -> None:
        problem = self._problems[row.file, row.dtype]
        try:
            model = problem.model("meta", training=self._settings.training)
        except RuntimeError:  # it reads values as it is built
            model = problem.model("cpu", training=self._settings.training).to("meta")
        inputs = problem.inputs("meta")
        with FlopCounterMode(display=False) as counter:
            outputs = model(*inputs)
        counts = counter.get_flop_counts().get("Global", {})
        row.convolution_flops = sum(count for operator, count in counts.items() if "conv" in str(operator))
        row.product_flops = sum(counts.values()) - row.convolution_flops
        tensors = [*tree_leaves((inputs, outputs)), *model.parameters(), *model.buffers()]
        row.bytes = sum(tensor.nbytes for tensor in tensors if isinstance(tensor, torch.Tensor))

    def _matrix_rate(self, dtype: torch.dtype, size: int) -> float:
        a, b = torch.randn(2, size, size, device=self._device, dtype=dtype)
        return 2 * size**3 / self._seconds(functools.partial(torch.mm, a, b))

    def _seconds(self, work: Work) -> float:
        work()
        return device_seconds({"": work}, self._device, budget=0.05)[""]

    def _wait(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
