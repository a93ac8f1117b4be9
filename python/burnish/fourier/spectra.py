"""Gathers what the spectral report shows."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from burnish import InputError, _core
from burnish.fourier import passes
from burnish.fourier.layer import FourierLinear, is_transposed
from burnish.fourier.model import linear_layers, require_plain, required_adapters, unwrapped

type ByLayer = dict[str, list[float]]

_BANDS_WITHOUT_EXPERTS = 8


@dataclass(frozen=True)
class Spectra:
    energies: ByLayer  # the sum of the squares of the weight change, by band
    choices: dict[str, ByLayer]  # for each task, how many tokens took each expert


def report(
    model: nn.Module,
    path: str | os.PathLike[str],
    *,
    tasks: Mapping[str, Iterable[Any]] | None = None,
    base: nn.Module | None = None,
    bands: int | None = None,
) -> Spectra:
    """Writes an HTML page on the adapters of `model`, or on how its weights differ from those of `base`.

    `tasks` has batches for each task's name: the model's keyword arguments, its arguments in a tuple, or one tensor.
    """
    experts = 1 if base is not None else next(iter(required_adapters(model).values())).config.experts
    if bands is None:
        bands = experts if experts > 1 else _BANDS_WITHOUT_EXPERTS
    if type(bands) is not int or bands < 1:
        raise InputError(f"bands must be a positive whole number, but is {bands!r}")
    energies = {
        name: passes.run((_core.band_energy_graph, *change.shape, bands), [change.float()])[0].tolist()
        for name, change in _changes(model, base)
    }
    choices = {task: _choices(unwrapped(model), batches) for task, batches in (tasks or {}).items()}
    _core.write_spectral_report(path, [*energies.items()], [(task, [*each.items()]) for task, each in choices.items()])
    return Spectra(energies, choices)


def _changes(model: nn.Module, base: nn.Module | None) -> Iterator[tuple[str, Tensor]]:
    """One at a time, since each is as large as its layer."""
    if base is None:
        yield from ((name, layer.weight_change()) for name, layer in required_adapters(model).items())
        return
    require_plain(model)
    originals = linear_layers(base)
    for name, layer in linear_layers(model).items():
        if name not in originals or originals[name].weight.shape != layer.weight.shape:
            raise InputError(f"the base model has no layer {name!r} with a weight of {list(layer.weight.shape)}")
        change = layer.weight.detach().float() - originals[name].weight.detach().to(layer.weight.device)
        if change.any():
            yield name, change.T if is_transposed(layer) else change


def _choices(model: nn.Module, batches: Iterable[Any]) -> ByLayer:
    layers = required_adapters(model)
    counts = {name: torch.zeros(layer.config.experts, dtype=torch.float64) for name, layer in layers.items()}
    mask: Tensor | None = None

    def count(name: str, layer: FourierLinear, inputs: tuple[Tensor, ...]) -> None:
        taken = layer.gates(inputs[0]) != 0
        if mask is not None and mask.shape == taken.shape[:-1]:
            taken = taken[mask.to(taken.device) != 0]
        counts[name] += taken.reshape(-1, layer.config.experts).sum(0).cpu()

    with contextlib.ExitStack() as undo, torch.no_grad():
        for name, layer in layers.items():
            undo.enter_context(layer.register_forward_pre_hook(functools.partial(count, name)))
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
        model.eval()
        for batch in batches:
            if isinstance(batch, Mapping):
                mask = batch.get("attention_mask")
                model(**batch)
            else:
                mask = None
                model(*batch if isinstance(batch, tuple | list) else [batch])
    return {name: each.tolist() for name, each in counts.items()}
