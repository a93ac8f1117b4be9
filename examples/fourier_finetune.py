"""Fine-tunes one pretrained encoder on several tasks at once, with Fourier adapters and a head for each task.

Each file is a task, with a line `label<TAB>text` for each example. A tenth of it is held out.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from burnish import fourier

BATCH = 32


class Classifier(nn.Module):
    def __init__(self, encoder: nn.Module, classes: list[int]) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = nn.ModuleList(nn.Linear(encoder.config.hidden_size, count) for count in classes)

    def forward(self, task: int, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask[..., None]
        return self.heads[task]((hidden * mask).sum(1) / mask.sum(1))


def read_examples(path: Path) -> list[tuple[str, str]]:
    try:
        content = path.read_bytes()
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from None
    examples = []
    for number, line in enumerate(text.replace("\r", "").split("\n"), 1):
        label, _, sentence = (part.strip() for part in line.partition("\t"))
        if bool(label) != bool(sentence):
            raise SystemExit(f"{path}:{number}: a line needs a label, a tab and a text")
        if label and (number, label.lower(), sentence.lower()) != (1, "label", "text"):
            examples.append((label, sentence))
    if len(examples) < 10:
        raise SystemExit(f"{path} has {len(examples)} examples, too few to hold out a tenth")
    return examples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="gets the adapter, labels and a report")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--targets", nargs="+", default=["query", "value"])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--examples", type=int, help="the most to take from each file")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)

    stems = [path.stem for path in arguments.files]
    names = stems if len(set(stems)) == len(stems) else [str(path) for path in arguments.files]
    tasks = [read_examples(path) for path in arguments.files]
    labels = [sorted({label for label, _ in examples}) for examples in tasks]
    tasks = [random.sample(examples, len(examples))[: arguments.examples] for examples in tasks]
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)

    def batches(task: int, examples: list[tuple[str, str]]) -> list[tuple[dict[str, Any], Tensor]]:
        made = []
        for start in range(0, len(examples), BATCH):
            answers, texts = zip(*examples[start : start + BATCH], strict=True)
            tokens = tokenizer(list(texts), padding=True, truncation=True, max_length=128, return_tensors="pt")
            inputs = {key: tokens[key].to(arguments.device) for key in ["input_ids", "attention_mask"]}
            classes = torch.tensor([labels[task].index(answer) for answer in answers], device=arguments.device)
            made.append(({"task": task, **inputs}, classes))
        return made

    held_out = [batches(task, examples[::10]) for task, examples in enumerate(tasks)]
    for examples in tasks:
        del examples[::10]
    training = [batch for task, examples in enumerate(tasks) for batch in batches(task, examples)]

    model = Classifier(AutoModel.from_pretrained(arguments.model), [len(each) for each in labels]).to(arguments.device)
    fourier.apply(model, arguments.targets, trainable="heads")
    adapters = [each for each in model.encoder.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW([{"params": adapters, "lr": 3e-3}, {"params": model.heads.parameters(), "lr": 1e-2}])
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, arguments.epochs * len(training))
    print(f"{sum(each.numel() for each in adapters):,} parameters in the adapters")

    for epoch in range(1, arguments.epochs + 1):
        model.train()
        for inputs, classes in random.sample(training, len(training)):
            nn.functional.cross_entropy(model(**inputs), classes).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        model.eval()
        with torch.no_grad():
            hits = [torch.cat([model(**inputs).argmax(1) == classes for inputs, classes in each]) for each in held_out]
        scores = (f"{name}: {each.float().mean():.1%}" for name, each in zip(names, hits, strict=True))
        print(f"epoch {epoch}, held-out accuracy", *scores, sep="  ", flush=True)

    fourier.save(model, arguments.output)
    (arguments.output / "labels.json").write_text(json.dumps(dict(zip(names, labels, strict=True))))
    samples = {name: [inputs for inputs, _ in each] for name, each in zip(names, held_out, strict=True)}
    fourier.report(model, arguments.output / "report.html", tasks=samples)


if __name__ == "__main__":
    main()
