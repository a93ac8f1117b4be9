"""Designs policies with no model, and measures them on traffic that they never saw."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serving import burnish, print_heading, print_row
from serving.workloads import (
    BLOCK_TOKENS,
    Bursts,
    azure_lengths,
    cluster,
    day_of_requests,
    mooncake_lengths,
    write_trace,
)

SEEDS = 10
FRESH_SEEDS = range(10, 10 + SEEDS)
STUDENT = 2.262  # for a 95% interval over ten seeds
SLOWDOWN = 4
# What the job find-rates gives: the requests a second at which least-loaded has that slowdown.
AZURE_RATE = 3.99
MOONCAKE_RATE = 0.469
AMPLE_BLOCKS = 100_000
LATE_SECONDS = 5
LATE_PRICE = 10


def azure() -> Bursts:
    return Bursts(azure_lengths(arguments.azure), inflates=True, kv_blocks=2240, rate=AZURE_RATE)


def mooncake() -> Bursts:
    lengths = mooncake_lengths(arguments.mooncake)
    blocks = math.ceil(lengths.sum(axis=1).max() / BLOCK_TOKENS)
    return Bursts(lengths, inflates=False, kv_blocks=blocks, rate=MOONCAKE_RATE)


def design(name: str, kind: str, *options: object) -> Any:
    run = burnish("design", kind, *options, "--budget", arguments.budget, "-o", arguments.output / name)
    print(f"\n{name}: {run.json['experiments']} experiments in {run.wall:.0f} s, with {run.cpu:.0f} s of CPU time")
    return run.json


def design_for_bursts(name: str, kind: str, traffic: Bursts) -> Any:
    trace = traffic.write(arguments.output / f"{name}.csv", seed=0, episodes=2 * SEEDS)
    return design(name, kind, *cluster(traffic.kv_blocks), "--trace", trace)


def policies_of(name: str, result: Any) -> dict[str, object]:
    return {rival["name"]: rival["name"] for rival in result["rivals"]} | {
        "designed": arguments.output / name / "policy.wasm"
    }


def ratio_text(values: NDArray[np.float64], designed: NDArray[np.float64]) -> str:
    """The ratio of the means over the seeds, with its 95% interval."""
    ratio = values.mean() / designed.mean()
    return f"{ratio:.3f} ± {STUDENT * (values - ratio * designed).std(ddof=1) / SEEDS**0.5 / designed.mean():.3f}"


def routing(name: str, traffic: Bursts) -> None:
    """Measured apart from `burnish design`, on fresh seeds whose lengths are from rows that it was not given."""
    result = design_for_bursts(name, "routing", traffic)
    traces = [traffic.write(arguments.output / f"unseen-{seed}.csv", seed, unseen=True) for seed in FRESH_SEEDS]

    def latencies(*options: object, kv_blocks: int = traffic.kv_blocks) -> Any:
        runs = [burnish("simulate", *cluster(kv_blocks), "--trace", each, *options).json for each in traces]
        return np.array([[run["e2e_ms"]["mean"], run["e2e_ms"]["p99"]] for run in runs]) / 1000

    routers = policies_of(name, result)
    seconds = {title: latencies("--router", router) for title, router in routers.items()}
    seconds["designed, with unlimited memory"] = latencies("--router", routers["designed"], kv_blocks=AMPLE_BLOCKS)
    designed = seconds["designed"]
    print_heading("Router", "Mean, s", "p99, s", "Mean over designed", "p99 over designed")
    for title, values in seconds.items():
        compared = map(ratio_text, values.T, designed.T)
        print_row(title, *(f"{each:.1f}" for each in values.mean(axis=0)), *compared)
    print(f"\nUnloaded, the mean is {latencies('--concurrency', 1)[:, 0].mean():.1f} s.")


def scheduling() -> None:
    result = design_for_bursts("scheduling", "scheduling", azure())
    keys = ["mean_seconds", "p99_seconds", "cost_ratio"]
    print_heading("Scheduler", *keys)
    for policy in [*result["rivals"], result["designed"]]:
        print_row(policy["title"], *("{mean:.4g} ± {margin:.2g}".format(**policy[key]) for key in keys))


def scaling() -> None:
    """Designed on the first day, and measured apart from `burnish design` on the second."""
    first, second = (day_of_requests(arguments.rates, day, azure_lengths(arguments.azure), 8) for day in range(2))
    goal = ["--late-after", LATE_SECONDS, "--late-price", LATE_PRICE]
    trace = write_trace(arguments.output / "scaling.csv", *first)
    result = design("scaling", "scaling", *cluster(replicas=10), *goal, "--trace", trace)
    stretches = zip(*(np.array_split(column, 2 * SEEDS)[1::2] for column in second), strict=True)
    traces = [
        write_trace(arguments.output / f"unseen-{i}.csv", at - at[0], lengths)
        for i, (at, lengths) in enumerate(stretches)
    ]

    def measures(scaler: object, trace: Path) -> list[float]:
        folder = arguments.output / "simulated"
        options = [*cluster(replicas=10), "--trace", trace, "--scaler", scaler, "-o", folder, "--force"]
        hours = burnish("simulate", *options).json["gpu_hours"]
        first_token_ms = np.loadtxt(folder / "requests.csv", delimiter=",", skiprows=1, usecols=8)
        late = (first_token_ms > 1000 * LATE_SECONDS).mean()
        return [hours, late, hours * (1 + LATE_PRICE * late)]

    scalers = policies_of("scaling", result)
    measured = {title: np.array([measures(scaler, each) for each in traces]).T for title, scaler in scalers.items()}
    print_heading("Scaler", "GPU-hours", "Late", "Cost over designed")
    for title, (hours, late, costs) in measured.items():
        print_row(title, f"{hours.mean():.2f}", f"{late.mean():.2%}", ratio_text(costs, measured["designed"][2]))


def find_rates() -> None:
    for traffic, low, high in [(azure(), 3.0, 6.0), (mooncake(), 0.3, 1.0)]:
        print(traffic.find_rate(arguments.output, SLOWDOWN, low, high))


JOBS: dict[str, Callable[[], None]] = {
    "azure": lambda: routing("azure", azure()),
    "mooncake": lambda: routing("mooncake", mooncake()),
    "scheduling": scheduling,
    "scaling": scaling,
    "find-rates": find_rates,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("jobs", nargs="+", choices=JOBS)
parser.add_argument("--azure", type=Path, required=True, help="Azure's 2023 trace of conversations")
parser.add_argument("--mooncake", type=Path, required=True, help="Mooncake's trace of conversations")
parser.add_argument("--rates", type=Path, required=True, help="ServeGen's m-large, as seconds and requests a second")
parser.add_argument("--budget", default="3m")
parser.add_argument("-o", "--output", type=Path, required=True, help="gets the traffic and the policies")
arguments = parser.parse_args()
arguments.output.mkdir(parents=True, exist_ok=True)
for job in arguments.jobs:
    JOBS[job]()
