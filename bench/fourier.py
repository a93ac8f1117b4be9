"""Fourier adapters against peft's LoRA and FourierFT. `speed` and `study` need peft."""

import argparse
import importlib
import time
from pathlib import Path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)

    speed = parts.add_parser("speed", help="time one layer's forward and backward passes")
    speed.add_argument("--width", type=int, default=4096)
    speed.add_argument("--tokens", type=int, default=4096)
    speed.add_argument("--profile", type=Path, help="write the time of each of the adapter's kernels to this file")

    bundle = parts.add_parser("bundle", help="pack an encoder and tokenised tasks for the study")
    bundle.add_argument("tasks", nargs="+", type=Path, help="folders with train.tsv, test.tsv and perhaps val.tsv")
    bundle.add_argument("--model", default=MINILM)
    bundle.add_argument("--examples", type=int, help="the most to take from each file")
    bundle.add_argument("-o", "--output", type=Path, required=True)

    study = parts.add_parser("study", help="search for each method's learning rate, then train it with three seeds")
    study.add_argument("bundle", type=Path)
    study.add_argument("-o", "--output", type=Path, required=True, help="gets a line for each run, and resumes")
    study.add_argument("--epochs", type=int, default=3)
    study.add_argument("--batch", type=int, default=256)
    study.add_argument("--workers", type=int, default=12)
    study.add_argument("--seconds", type=float, default=1e6, help="stop then, and show the runs that have finished")
    study.add_argument("--after", type=Path, help="start up, but train only once this file exists")

    decoder = parts.add_parser("decoder", help="fine-tune a causal model, save it and load it")
    decoder.add_argument("file", type=Path, help="lines of `label<TAB>text`")
    decoder.add_argument("--model", default="distilbert/distilgpt2")
    decoder.add_argument("--steps", type=int, default=40)

    for part in [speed, study]:
        part.add_argument("--device", default="cuda")
    arguments = parser.parse_args(namespace=argparse.Namespace(started=time.monotonic()))
    importlib.import_module(f"fourier_parts.{arguments.part}").main(arguments)


if __name__ == "__main__":
    main()
