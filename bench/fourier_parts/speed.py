"""One adapted layer's forward and backward passes in bfloat16, the input's gradient included."""

import argparse
import copy
import functools
import gc
from pathlib import Path

import torch
from fourier_checks import randomize, relative_errors
from torch import Tensor, nn

from burnish import fourier
from burnish.pytorch.timing import Work, device_seconds, wall_seconds
from fourier_parts import print_table
from fourier_parts.methods import add_fourier_ft, add_lora

STEPS = 10  # queued without a wait, as a model's layers are


def trained(layer: nn.Module) -> list[Tensor]:
    return [each for each in layer.parameters() if each.requires_grad]


def step(layer: nn.Module, x: Tensor, gradient: Tensor, parameters: list[Tensor]) -> object:
    return torch.autograd.grad(layer(x), [x, *parameters], gradient)


def repeat(work: Work) -> None:
    for _ in range(STEPS):
        work()


def peak_megabytes(work: Work, device: torch.device) -> str:
    if device.type != "cuda":
        return ""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return f"{(torch.cuda.max_memory_allocated() - before) / 1e6:.0f}"


def write_profile(work: Work, path: Path) -> None:
    with torch.profiler.profile() as profile:
        work()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    kernels.sort(key=lambda event: event.time_range.start)
    path.write_text("".join(f"{event.time_range.elapsed_us():8.1f} us  {event.name[:60]}\n" for event in kernels))


def main(arguments: argparse.Namespace) -> None:
    device, width = torch.device(arguments.device), arguments.width
    like = {"device": device, "dtype": torch.bfloat16}
    torch.manual_seed(0)
    frozen = nn.Sequential(nn.Linear(width, width, bias=False, **like)).requires_grad_(False)
    x, gradient = (torch.randn(arguments.tokens, width, **like) for _ in range(2))
    models = {name: copy.deepcopy(frozen) for name in ["Frozen layer", "Burnish", "LoRA", "FourierFT"]}
    own = randomize(fourier.apply(models["Burnish"])[0])
    # The rivals' parameters stay in bfloat16, which is their quickest setting.
    add_lora(models["LoRA"], ["0"])
    add_fourier_ft(models["FourierFT"], ["0"], sum(map(torch.numel, trained(own))))

    errors = relative_errors(own, x, gradient)
    print("Errors from float64 of the output and the three gradients:", *(f"{each:.1e}" for each in errors), flush=True)
    if not all(error < 4 * torch.finfo(torch.bfloat16).eps for error in errors):
        raise SystemExit("the adapter is wrong, so it is not timed")

    sides: dict[str, Work] = {}
    counts = {}
    x.requires_grad_()
    for name, (layer,) in models.items():
        for parameter in [] if layer is own else trained(layer):
            nn.init.normal_(parameter, std=0.02)  # a GPU multiplies zeros faster
        ways = {name: layer} | ({f"{name}, compiled": torch.compile(layer)} if trained(layer) else {})
        for side, module in ways.items():
            work = functools.partial(step, module, x, gradient, trained(layer))
            try:
                repeat(work)
            except torch._dynamo.exc.TorchDynamoException as error:
                print(f"{side} is left out: {error}", flush=True)
                continue
            sides[side], counts[side] = work, sum(map(torch.numel, trained(layer)))

    peaks = {name: peak_megabytes(work, device) for name, work in sides.items()}
    walls = wall_seconds({name: functools.partial(repeat, work) for name, work in sides.items()}, device, budget=1)
    print("From Python, in us:", *(f"{name} {each / STEPS * 1e6:.0f};" for name, each in walls.items()), flush=True)
    gc.collect()  # an autograd graph that is still alive would tie the capture to the default stream
    seconds = device_seconds(sides, device, budget=1.5)

    def fastest(method: str) -> float:
        return min(each for side, each in seconds.items() if side.startswith(method))

    rows = [[name, f"{counts[name]:,}", f"{seconds[name] * 1e6:.0f}", peaks[name]] for name in sides]
    print_table([["Layer", "Parameters", "Step on the device, us", "Peak MB"], *rows])
    print(f"Burnish is {fastest('FourierFT') / fastest('Burnish'):.2f}x as fast as FourierFT,", end=" ")
    print(f"and takes {fastest('Burnish') / fastest('LoRA'):.2f}x LoRA's time.", flush=True)
    if arguments.profile and device.type == "cuda":
        write_profile(sides["Burnish"], arguments.profile)
