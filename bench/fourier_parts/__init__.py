"""The parts of bench/fourier.py, which check results as the tests do."""

import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests/python"))


def read_labelled(path: Path) -> list[tuple[str, str]]:
    lines = (line.partition("\t") for line in path.read_text(encoding="utf-8-sig").splitlines())
    return [(label, text) for label, _, text in lines if text]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    heading, *body = rows
    for row in [heading, ["---"] * len(heading), *body]:
        print("|", " | ".join(row), "|")
    print(flush=True)
