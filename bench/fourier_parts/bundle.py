"""Packs an encoder, in bfloat16 and with only the embeddings that the tasks use, and the tasks as tokens."""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import safetensors.torch
import torch
from transformers import AutoModel, AutoTokenizer

from fourier_parts import read_labelled

LONGEST = 48  # tokens


def splits_of(folder: Path) -> dict[str, list[tuple[str, str]]]:
    """A task with no validation file gives up a tenth of its training data."""
    splits = {name: read_labelled(folder / f"{name}.tsv") for name in ["train", "test"]}
    if (folder / "val.tsv").exists():
        splits["val"] = read_labelled(folder / "val.tsv")
    for examples in splits.values():
        random.Random(0).shuffle(examples)
    if "val" not in splits:
        splits["val"] = splits["train"][::10]
        del splits["train"][::10]
    return splits


def main(arguments: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    columns: dict[str, list[object]] = defaultdict(list)
    classes = {}
    for task, folder in enumerate(arguments.tasks):
        splits = splits_of(folder)
        labels = sorted({label for examples in splits.values() for label, _ in examples})
        classes[folder.name] = len(labels)
        for split, examples in splits.items():
            names, texts = zip(*examples[: arguments.examples], strict=True)
            tokens = tokenizer(list(texts), padding="max_length", truncation=True, max_length=LONGEST)
            columns[f"{split}.ids"] += tokens["input_ids"]
            columns[f"{split}.lengths"] += [sum(mask) for mask in tokens["attention_mask"]]
            columns[f"{split}.labels"] += [labels.index(name) for name in names]
            columns[f"{split}.tasks"] += [task] * len(names)

    data = {name: torch.tensor(values) for name, values in columns.items()}
    ids = [name for name in data if name.endswith(".ids")]
    used = torch.cat([data[name] for name in ids]).unique()
    data |= {name: torch.searchsorted(used, data[name]) for name in ids}
    encoder = AutoModel.from_pretrained(arguments.model, add_pooling_layer=False)
    encoder.set_input_embeddings(torch.nn.Embedding.from_pretrained(encoder.get_input_embeddings().weight[used]))
    encoder.config.vocab_size = len(used)
    encoder.bfloat16().save_pretrained(arguments.output)
    safetensors.torch.save_file(
        {name: each.int() for name, each in data.items()}, arguments.output / "data.safetensors"
    )
    (arguments.output / "classes.json").write_text(json.dumps(classes))
