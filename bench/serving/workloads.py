"""The traffic and the clusters on which designed policies are measured."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from serving import ROOT, burnish

type Lengths = NDArray[np.int64]  # a row for each request: its prompt and its answer
type Times = NDArray[np.float64]

EPISODE_SECONDS = 1000
GAP_SIGMA = 2
AZURE_CONTEXT = 8192
BLOCK_TOKENS = 16


def azure_lengths(path: Path) -> Lengths:
    return np.loadtxt(path, np.int64, delimiter=",", skiprows=1, usecols=(1, 2))


def mooncake_lengths(path: Path) -> Lengths:
    rows = map(json.loads, path.read_text().splitlines())
    return np.array([(row["input_length"], row["output_length"]) for row in rows])


def cluster(kv_blocks: int = 2240, replicas: int = 4) -> list[object]:
    """Glia's: Llama 3 8B on A10s. With no prefix cache, a request that is evicted is computed again."""
    return [
        *("--model", ROOT / "examples/llama-8b/config.json", "--gpu", "a10", "--replicas", replicas),
        *("--num-gpu-blocks-override", kv_blocks, "--block-size", BLOCK_TOKENS),
        *("--max-num-batched-tokens", 8192, "--max-num-seqs", 128, "--no-enable-prefix-caching"),
    ]


def write_trace(path: Path, arrivals: Times, lengths: Lengths) -> Path:
    heading = "arrival,prompt_tokens,output_tokens"
    np.savetxt(path, np.column_stack([arrivals, lengths]), "%.6f,%d,%d", header=heading, comments="")
    return path


@dataclass
class Bursts:
    """Glia's traffic: log-normal gaps. Designing draws on the even rows of `lengths`, and judging on the odd ones."""

    lengths: Lengths
    inflates: bool  # one prompt and one answer in twenty are ten times longer, and then cut to fit the context
    kv_blocks: int
    rate: float = 0

    def write(self, path: Path, seed: int, *, unseen: bool = False, episodes: int = 1) -> Path:
        random = np.random.default_rng([seed, unseen])
        seconds = episodes * EPISODE_SECONDS
        gaps = random.lognormal(-(GAP_SIGMA**2) / 2, GAP_SIGMA, 100_000 * episodes) / self.rate
        arrivals = np.cumsum(gaps)
        arrivals = arrivals[arrivals < seconds]
        lengths = random.choice(self.lengths[int(unseen) :: 2], len(arrivals))
        if self.inflates:
            lengths *= np.where(random.random(lengths.shape) < 0.05, 10, 1)
            fitting = np.minimum(1, (AZURE_CONTEXT - 1) / lengths.sum(axis=1, keepdims=True))
            lengths = np.maximum(1, (lengths * fitting).astype(np.int64))
        return write_trace(path, arrivals, lengths)

    def slowdown(self, folder: Path, seeds: range) -> float:
        """Least-loaded's mean completion time, over that of the same requests sent one at a time."""
        loaded = alone = 0.0
        for seed in seeds:
            options = [*cluster(self.kv_blocks), "--trace", self.write(folder / "load.csv", seed)]
            loaded += burnish("simulate", *options).json["e2e_ms"]["mean"]
            alone += burnish("simulate", *options, "--concurrency", 1).json["e2e_ms"]["mean"]
        return loaded / alone

    def find_rate(self, folder: Path, slowdown: float, low: float, high: float) -> float:
        while high / low > 1.01:
            self.rate = (low * high) ** 0.5
            low, high = (self.rate, high) if self.slowdown(folder, range(100, 120)) < slowdown else (low, self.rate)
        return float(f"{(low * high) ** 0.5:.3g}")


def day_of_requests(rates: Path, number: int, lengths: Lengths, mean_rate: float) -> tuple[Times, Lengths]:
    """Poisson arrivals that follow one day of a series of rates, interpolated linearly. The first day is 0."""
    day = 86400
    times, values = np.loadtxt(rates, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    is_measured = values > 0
    each_second = np.interp(number * day + np.arange(day), times[is_measured], values[is_measured])
    random = np.random.default_rng(number)
    counts = random.poisson(each_second * mean_rate / each_second.mean())
    arrivals = np.sort(np.repeat(np.arange(day), counts) + random.random(counts.sum()))
    return arrivals, random.choice(lengths, len(arrivals))
