"""One run of the study. Nothing in a step waits for the GPU, so that many processes can keep one busy."""

import copy
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from fourier_parts.methods import METHODS, LoraMixture

TARGETS = ["query", "value"]
HEAD_RATE = 2e-2  # beside any adapter
SORTED_BATCHES = 16  # so many at a time are sorted by length, to save padding


class Run(NamedTuple):
    method: str
    rate: float
    seed: int
    task: str | None  # or all of them jointly
    epochs: int
    batch: int


class Result(NamedTuple):
    run: Run
    parameters: int  # without the heads
    val: dict[str, float]  # each task's accuracy
    test: dict[str, float]
    seconds: float


class Batch(NamedTuple):
    ids: Tensor
    lengths: Tensor
    labels: Tensor
    tasks: Tensor


class Bench:
    """A bundle on a device."""

    def __init__(self, bundle: Path, device: str) -> None:
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(1)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length
        self.device = torch.device(device)
        self.on_gpu = self.device.type == "cuda"
        dtype = torch.bfloat16 if self.on_gpu else torch.float32
        encoder = transformers.AutoModel.from_pretrained(bundle, add_pooling_layer=False, dtype=dtype)
        self.encoder = encoder.requires_grad_(False).to(self.device)
        self.classes: dict[str, int] = json.loads((bundle / "classes.json").read_text())
        self.on_host = safetensors.torch.load_file(bundle / "data.safetensors")
        self.data = {name: each.to(self.device, torch.int64) for name, each in self.on_host.items()}

    def batches(self, split: str, run: Run) -> Iterator[Batch]:
        """Training batches are whole, so an epoch leaves out a few examples at random."""
        lengths, tasks = self.on_host[f"{split}.lengths"], self.on_host[f"{split}.tasks"]
        rows = torch.arange(len(tasks))
        if run.task is not None:
            rows = rows[tasks == [*self.classes].index(run.task)]
        random = torch.Generator().manual_seed(run.seed)
        groups = []
        for _ in range(run.epochs if split == "train" else 1):
            order = rows[torch.randperm(len(rows), generator=random)]
            if split == "train":
                order = order[: len(order) // run.batch * run.batch]
            chunks = order.split(SORTED_BATCHES * run.batch)
            epoch = [group for chunk in chunks for group in chunk[lengths[chunk].argsort(stable=True)].split(run.batch)]
            groups += [epoch[position] for position in torch.randperm(len(epoch), generator=random)]
        on_device = torch.cat(groups).to(self.device).split([len(group) for group in groups])
        for group, index in zip(groups, on_device, strict=True):
            ids, *rest = (self.data[f"{split}.{column}"][index] for column in Batch._fields)
            yield Batch(ids[:, : int(lengths[group].max())], *rest)


class Classifier(nn.Module):
    """The mean over a text's tokens, and a linear head for each task."""

    def __init__(self, bench: Bench, run: Run) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(bench.encoder)
        if add := METHODS[run.method].add:
            add(self.encoder, TARGETS, run.seed)
        self.adapters = [each for each in self.encoder.parameters() if each.requires_grad]
        for parameter in self.adapters:
            parameter.data = parameter.data.float()
        self.mixtures = [each for each in self.encoder.modules() if isinstance(each, LoraMixture)]
        self.most_classes = max(bench.classes.values())
        self.heads = nn.Linear(self.encoder.config.hidden_size, len(bench.classes) * self.most_classes)
        self.register_buffer("is_spare", torch.arange(self.most_classes) >= torch.tensor([[*bench.classes.values()]]).T)
        self.autocast = functools.partial(torch.autocast, bench.device.type, torch.bfloat16, bench.on_gpu)
        self.to(bench.device)

    def forward(self, batch: Batch) -> Tensor:
        mask = torch.arange(batch.ids.shape[1], device=batch.ids.device) < batch.lengths[:, None]
        with self.autocast():
            # Given a mask of two axes, transformers would wait to see whether it hides anything.
            hidden = self.encoder(input_ids=batch.ids, attention_mask=mask[:, None, None]).last_hidden_state
        logits = self.heads((hidden.float() * mask[..., None]).sum(1) / batch.lengths[:, None])
        own = logits.unflatten(1, (-1, self.most_classes)).take_along_dim(batch.tasks[:, None, None], 1)[:, 0]
        return own.masked_fill(self.is_spare[batch.tasks], -torch.inf)

    def loss(self, batch: Batch) -> Tensor:
        return nn.functional.cross_entropy(self(batch), batch.labels) + sum(each.balance_loss for each in self.mixtures)


_open = functools.cache(Bench)


def accuracies(bench: Bench, model: Classifier, split: str, run: Run) -> dict[str, float]:
    with torch.no_grad():
        pairs = [(model(batch).argmax(1) == batch.labels, batch.tasks) for batch in bench.batches(split, run)]
    hits, tasks = (torch.cat(each).cpu() for each in zip(*pairs, strict=True))
    return {name: hits[tasks == i].double().mean().item() for i, name in enumerate(bench.classes) if i in tasks}


def train(bundle: Path, device: str, run: Run) -> Result:
    started = time.monotonic()
    bench = _open(bundle, device)
    torch.manual_seed(run.seed)
    model = Classifier(bench, run).train()
    head_rate = HEAD_RATE if model.adapters else run.rate
    groups = [{"params": model.adapters}, {"params": model.heads.parameters(), "lr": head_rate}]
    optimizer = torch.optim.Adam(groups, run.rate, fused=True)
    batches = list(bench.batches("train", run))
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    for batch in batches:
        model.loss(batch).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    val, test = (accuracies(bench, model.eval(), split, run) for split in ["val", "test"])
    return Result(run, sum(map(torch.numel, model.adapters)), val, test, time.monotonic() - started)


def warm_up(bundle: Path, device: str, run: Run) -> None:
    """A step on the shortest batch, whose kernels also serve the longer ones."""
    bench = _open(bundle, device)
    Classifier(bench, run).train().loss(min(bench.batches("train", run), key=lambda each: each.ids.numel())).backward()
