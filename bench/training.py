"""A step of `burnish train` beside PyTorch's, from equal weights and batches of a folder of IDX files."""

import argparse
import copy
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from command_checks import burnish_json
from training_checks import NETWORKS, batches, load_weights, read_idx, take_step, write_idx

RATE = 1e-4
WARM_STEPS = 2
ROUNDS = 3


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Comparison:
    """With one thread it counts processor time, which other work on the machine hardly changes."""

    def __init__(self, network: str, folder: Path, arguments: argparse.Namespace) -> None:
        self.steps = WARM_STEPS + arguments.steps
        self.counts_processor_time = torch.get_num_threads() == 1
        batch = arguments.batch or (1 if network == "cyclegan" else 128)
        images, labels = (read_idx(next(arguments.data.glob(f"train-{kind}*"))) for kind in ["images", "labels"])
        for split, count in [("train", max(1000, 20 * batch * self.steps)), ("t10k", batch)]:
            write_idx(folder / f"{split}-images-idx3-ubyte", images[:count])
            write_idx(folder / f"{split}-labels-idx1-ubyte", labels[:count])
        self.command = ["train", network, "--data", folder, "-o", folder / "run", "--force", "--device", "cpu"]
        self.command += ["--batch", batch, "--lr", RATE, "--momentum", 0.9, "--schedule", "constant", "--no-shuffle"]
        self.command += ["--dropout", 0, "--checkpoint-every", "1h"]
        self.command += ["--domains", "0,1"] if network == "cyclegan" else []

        self.model = NETWORKS[network](1, images.shape[1], 64, int(labels.max()) + 1)
        load_weights(self.model, load_file(burnish_json(*self.command, "--steps", 0)["checkpoint"]))
        all_batches = batches(self.model, images[..., None], labels, batch)
        self.batches = [next(all_batches) for _ in range(self.steps)]

    def in_burnish(self) -> tuple[float, list[float]]:
        """A run that stops after the warm steps costs all that the timed steps do not."""
        before = child_seconds()
        burnish_json(*self.command, "--steps", WARM_STEPS)
        between = child_seconds()
        result = burnish_json(*self.command, "--steps", self.steps)
        spent = (child_seconds() - between - (between - before)) / (self.steps - WARM_STEPS)
        losses = [sum(step) for step in zip(*result["losses"].values(), strict=True)]
        return spent if self.counts_processor_time else result["seconds_per_step"], losses

    def in_pytorch(self, layout: torch.memory_format, dtype: torch.dtype = torch.float32) -> tuple[float, list[float]]:
        model = copy.deepcopy(self.model).to(dtype, memory_format=layout)
        optimizer = torch.optim.Adam(model.parameters(), RATE, fused=True)
        clock = time.process_time if self.counts_processor_time else time.perf_counter
        times, losses = [], []
        for batch in self.batches:
            typed = [x.to(dtype) if x.is_floating_point() else x for x in batch]
            started = clock()
            losses.append(sum(take_step(model, optimizer, typed).values()))
            times.append(clock() - started)
        return statistics.median(times[WARM_STEPS:]), losses

    def row(self) -> str:
        layouts = [torch.contiguous_format, torch.channels_last]
        rounds: list[list[Any]] = [[self.in_burnish(), *map(self.in_pytorch, layouts)] for _ in range(ROUNDS)]
        own, *rivals = (statistics.median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
        _, precise = self.in_pytorch(torch.contiguous_format, torch.float64)
        gaps = [max(abs(a / b - 1) for a, b in zip(losses, precise, strict=True)) for _, losses in rounds[0][:2]]
        times = "".join(f"{seconds * 1e3:15.0f}" for seconds in [own, *rivals])
        return f"{times}{min(rivals) / own:9.2f}x{gaps[0]:13.0e}{gaps[1]:11.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--networks", nargs="+", default=list(NETWORKS), choices=NETWORKS)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--steps", type=int, default=10)
    arguments = parser.parse_args()

    print(f"PyTorch {torch.__version__} in eager mode, float32, {torch.get_num_threads()} thread(s)")
    print("network        Burnish ms     PyTorch ms  channels-last   speedup loss's error  PyTorch's")
    for network in arguments.networks:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{network:10}{Comparison(network, Path(folder), arguments).row()}", flush=True)


if __name__ == "__main__":
    main()
