"""Replays histories against HPA, with and without spikes. Each is scaled to keep 50 replicas busy on average."""

import argparse
import csv
from pathlib import Path
from statistics import fmean
from typing import Any

from serving import burnish, print_heading, print_row

SPIKES = {"None": [], "4 a day": ["--spikes=4"], "4 a day, new": ["--spikes=4", "--new-spikes"]}
SCALERS = ["hybrid", "forecast_only", "heuristic_only", "hpa", "best_hybrid", "best_heuristic_only", "oracle"]


def replay(history: Path, flags: list[str], seeds: int) -> list[dict[str, Any]]:
    with history.open() as file:
        mean = fmean(rate for row in csv.DictReader(file) if (rate := float(row["rate_rps"])) > 0)
    command = ["autoscale", "--replay", history, "--replica-rate", mean / 50, *flags]
    return [burnish(*command, "--seed", seed).json for seed in range(seeds)]


def cell(runs: list[dict[str, Any]], scaler: str) -> str:
    def mean(key: str) -> float:
        return fmean(run["scalers"][scaler].get(key, 0) for run in runs)

    in_spikes = f", {mean('mean_spike_wait'):.1f} s" if "mean_spike_wait" in runs[0]["scalers"][scaler] else ""
    return f"{mean('saving'):.1%} ({mean('attainment'):.2%}{in_spikes})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", nargs="+", type=Path, help="tables with t_s and rate_rps, as ServeGen's")
    parser.add_argument("--spikes", nargs="+", choices=SPIKES, default=list(SPIKES))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--even-arrivals", action="store_true")
    options = parser.parse_args()
    print("Each cell is the saving against HPA at its best (requests in time, mean wait in spikes).")
    print_heading("History", "Spikes", *SCALERS, "best_hpa", "Forecast error", "Last value's")
    for history in options.histories:
        for spikes in options.spikes:
            leaves_nothing_to_chance = options.even_arrivals and not SPIKES[spikes]
            seeds = 1 if leaves_nothing_to_chance else options.seeds
            runs = replay(history, SPIKES[spikes] + ["--even-arrivals"] * options.even_arrivals, seeds)
            errors = [f"{fmean(run['forecast'][key] for run in runs):.2%}" for key in ["error", "last_value_error"]]
            print_row(history.stem, spikes, *(cell(runs, scaler) for scaler in [*SCALERS, "best_hpa"]), *errors)


if __name__ == "__main__":
    main()
