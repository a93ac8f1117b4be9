"""Burnish's attention beside the fastest of PyTorch's fused back ends, in bfloat16 on a GPU."""

import argparse
import contextlib
import functools
import multiprocessing
import os
import statistics
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from burnish.pytorch.timing import Work, device_seconds

RIVALS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


@dataclass(frozen=True)
class Case:
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    features: int
    mask: str = "none"  # or "causal", or "padding", which is data

    def __str__(self) -> str:
        heads = f"{self.batch:3} x {self.heads}/{self.key_heads:<2}"
        return f"{heads} x {self.queries:5} x {self.keys:5} x {self.features:3} {self.mask:7}"

    def inputs(self) -> list[torch.Tensor]:
        """Laid out as a projection leaves them, with a token's heads together."""
        sizes = [(self.queries, self.heads), *[(self.keys, self.key_heads)] * 2]
        tensors = [
            torch.randn(self.batch, *size, self.features, device="cuda").bfloat16().transpose(1, 2) for size in sizes
        ]
        lengths = torch.randint(self.keys // 2, self.keys, (self.batch, 1, 1, 1), device="cuda")
        return [*tensors, torch.arange(self.keys, device="cuda") < lengths]

    def attend(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        mask = padding if self.mask == "padding" else None
        is_grouped = self.key_heads < self.heads
        return scaled_dot_product_attention(q, k, v, mask, is_causal=self.mask == "causal", enable_gqa=is_grouped)

    def compiled(self, inputs: list[torch.Tensor]) -> Work:
        torch._dynamo.reset()
        function = torch.compile(self.attend, backend="burnish", fullgraph=True, options={"strict": True})
        return functools.partial(function, *inputs)


PREFILL = [
    Case(16384 // tokens, 2048 // features, 2048 // features, tokens, tokens, features, mask)
    for features in [64, 128]
    for mask in ["none", "causal"]
    for tokens in [512, 1024, 4096, 16384]
]
OTHERS = [
    Case(4, 8, 8, 4096, 4096, 256, "causal"),
    Case(1, 32, 8, 3000, 3000, 128, "causal"),
    Case(64, 12, 12, 197, 197, 64),
    Case(2, 8, 8, 4096, 4096, 40),
    Case(32, 12, 12, 512, 512, 64, "padding"),
    Case(1, 32, 8, 1, 8192, 128),
    Case(64, 32, 8, 1, 2000, 128),
]


def error_beside_eager(case: Case) -> float:
    """Burnish's root mean square error from float32, as a multiple of PyTorch's."""
    inputs = case.inputs()
    reference = case.attend(*(x.float() if x.is_floating_point() else x for x in inputs))
    return float(torch.dist(case.compiled(inputs)(), reference) / torch.dist(case.attend(*inputs), reference))


def race(case: Case) -> dict[str, float]:
    inputs = case.inputs()

    def through(back_end: SDPBackend) -> None:
        with sdpa_kernel(back_end):
            case.attend(*inputs)

    sides = {"burnish": case.compiled(inputs)}
    sides["burnish"]()
    for name, back_end in RIVALS.items():
        with contextlib.suppress(RuntimeError), warnings.catch_warnings(action="ignore"):  # it may lack this case
            through(back_end)
            sides[name] = functools.partial(through, back_end)
    return device_seconds(sides, inputs[0].device, budget=0.3)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with ProcessPoolExecutor(min(16, len(os.sched_getaffinity(0))), multiprocessing.get_context("spawn")) as pool:
        errors = dict(zip(PREFILL + OTHERS, pool.map(error_beside_eager, PREFILL + OTHERS), strict=True))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: batch x heads x queries x keys x features")
    for cases in [PREFILL, OTHERS]:
        speedups = []
        for case in cases:
            seconds = race(case)
            own = seconds.pop("burnish")
            rival = min(seconds, key=seconds.__getitem__)
            speedups.append(seconds[rival] / own)
            print(f"{case} {own * 1e6:8.1f} us, {speedups[-1]:.2f}x {rival:9} error {errors[case]:.2f}x", flush=True)
        print(f"geometric mean {statistics.geometric_mean(speedups):.2f}x, worst {min(speedups):.2f}x")


if __name__ == "__main__":
    main()
