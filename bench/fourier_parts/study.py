"""Trains every method in parallel processes: the search for a rate first, then more seeds, then each task alone."""

import argparse
import contextlib
import fcntl
import json
import multiprocessing
import queue
import statistics
import sys
import time
import traceback
from pathlib import Path

from fourier_parts import print_table
from fourier_parts.methods import METHODS
from fourier_parts.training import Result, Run, train, warm_up

SEEDS = range(3)


class Study:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.tasks: list[str] = [*json.loads((arguments.bundle / "classes.json").read_text())]
        self.first = Run("Burnish", 0, SEEDS[0], None, arguments.epochs, arguments.batch)
        self.output: Path = arguments.output
        self.output.touch()
        rows = map(json.loads, self.output.read_text().splitlines())
        self.results = {Run(*run): Result(Run(*run), *rest) for run, *rest in rows}

    def add(self, result: Result) -> None:
        self.results[result.run] = result
        with self.output.open("a") as file:
            print(json.dumps(result), file=file)

    def search(self, method: str) -> list[Run]:
        return [self.first._replace(method=method, rate=rate) for rate in METHODS[method].rates]

    def score(self, run: Run) -> float:
        return statistics.mean(self.results[run].val.values())

    def best(self, method: str) -> Run | None:
        """On validation data, once the whole search is in."""
        runs = self.search(method)
        return max(runs, key=self.score) if all(run in self.results for run in runs) else None

    def wanted(self) -> list[Run]:
        """The runs that are known to be missing, the most needed first."""
        chosen = [run for run in map(self.best, METHODS) if run]
        runs = [run for method in METHODS for run in self.search(method)]
        runs += [run._replace(seed=seed) for run in chosen for seed in SEEDS[1:]]
        runs += [run._replace(seed=seed, task=task) for seed in SEEDS for run in chosen for task in self.tasks]
        return [run for run in runs if run not in self.results]

    def test_accuracies(self, run: Run, task: str, alone: bool) -> list[float]:
        runs = [run._replace(seed=seed, task=task if alone else None) for seed in SEEDS]
        return [100 * self.results[each].test[task] for each in runs if each in self.results]

    def show(self) -> None:
        rows = [["Method", "Learning rate: mean validation accuracy"]]
        for method in METHODS:
            scores = (
                f"{run.rate:g}: {100 * self.score(run):.2f}" for run in self.search(method) if run in self.results
            )
            rows.append([method, ", ".join(scores)])
        print_table(rows)
        for alone in [False, True]:
            rows = [[f"Test accuracy, {'alone' if alone else 'jointly'}", "Parameters", "Rate", *self.tasks, "Mean"]]
            for run in filter(None, map(self.best, METHODS)):
                columns = [self.test_accuracies(run, task, alone) for task in self.tasks]
                columns.append([statistics.mean(each) for each in zip(*columns, strict=False)])
                rows.append([run.method, f"{self.results[run].parameters:,}", f"{run.rate:g}", *map(spread, columns)])
            print_table(rows)
        print(f"{len(self.results)} runs have finished; at least {len(self.wanted())} have not.", flush=True)


def spread(values: list[float]) -> str:
    """The mean and the standard deviation over the seeds."""
    if not values:
        return ""
    deviation = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{deviation}" + ("" if len(values) == len(SEEDS) else f" (n={len(values)})")


def start_worker(arguments: argparse.Namespace, run: Run) -> None:
    """One at a time, so that the first compiles the kernels and the others find them in the cache."""
    try:
        warm_up(arguments.bundle, arguments.device, run._replace(method="Heads only"))
        with (arguments.bundle / "classes.json").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            warm_up(arguments.bundle, arguments.device, run)
    except Exception:  # or the pool would start workers for ever
        traceback.print_exc()
    while arguments.after and not arguments.after.exists():
        time.sleep(0.1)


def main(arguments: argparse.Namespace) -> None:
    deadline = arguments.started + arguments.seconds
    study = Study(arguments)
    finished: queue.Queue[Result | BaseException] = queue.Queue()
    started: set[Run] = set()
    running = 0
    processes = multiprocessing.get_context("spawn")
    with processes.Pool(arguments.workers, start_worker, (arguments, study.first)) as pool:
        with contextlib.suppress(queue.Empty):
            while (waiting := [run for run in study.wanted() if run not in started]) or running:
                for run in waiting[: arguments.workers - running]:
                    pool.apply_async(train, (arguments.bundle, arguments.device, run), {}, finished.put, finished.put)
                    started.add(run)
                    running += 1
                outcome = finished.get(timeout=max(deadline - time.monotonic(), 0))
                running -= 1
                if isinstance(outcome, Result):
                    study.add(outcome)
                else:
                    traceback.print_exception(outcome, file=sys.stderr)
        study.show()
