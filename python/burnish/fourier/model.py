"""Puts adapters into a model, and merges them out of it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from burnish import InputError
from burnish.fourier.config import Config
from burnish.fourier.layer import FourierLinear, is_linear, is_transposed

type Names = str | Sequence[str]


def apply[Model: nn.Module](
    model: Model, targets: Names | None = None, *, trainable: Names = (), **settings: Any
) -> Model:
    """Freezes `model` and adapts its linear layers, in place. `settings` are the fields of `Config`.

    `targets` are the ends of layers' names, or one regular expression for whole names. By default they are all linear
    layers but the output embedding and those in `trainable`, which names modules that train whole, such as a new head.
    """
    if unknown := settings.keys() - Config.__dataclass_fields__.keys():
        raise InputError(f"there is no setting {min(unknown)!r}; there are {', '.join(Config.__dataclass_fields__)}")
    config = Config(**{"top_k": 1, **settings} if settings.get("experts") == 1 else settings)
    require_plain(model)
    modules = dict(model.named_modules())
    heads = [modules[name] for name in _matching(trainable, modules, "module")]
    trained = {module for head in heads for module in head.modules()}
    layers = {name: layer for name, layer in linear_layers(model).items() if layer not in trained}
    if targets is None:
        output = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
        names = [name for name, layer in layers.items() if layer is not output]
    else:
        names = _matching(targets, layers, "frozen linear layer")
    if not names:
        raise InputError(f"there is nothing to adapt: no target among the model's {len(layers)} frozen linear layers")
    install(model, {name: FourierLinear(layers[name], config, name) for name in names})
    for head in heads:
        head.requires_grad_(True)
    return model


def adapters(model: nn.Module) -> dict[str, FourierLinear]:
    """The adapted layers, by name."""
    return {name: layer for name, layer in unwrapped(model).named_modules() if isinstance(layer, FourierLinear)}


def merge[Model: nn.Module](model: Model) -> Model:
    """Adds each single-expert adapter to its layer's weight and removes it, in place."""
    layers = required_adapters(model)
    for name, layer in layers.items():
        if layer.config.experts > 1:
            raise InputError(
                f"layer {name!r} routes tokens among {layer.config.experts} experts, so no one weight can stand for "
                "it; only an adapter with experts=1 can be merged"
            )
        if not layer.weight.is_floating_point():
            raise InputError(f"layer {name!r} has a weight of {layer.weight.dtype}, to which no change can be added")
    for layer in layers.values():
        base, change = layer.base_layer, layer.weight_change()
        # A new tensor, since the old one may be tied to an embedding.
        merged = base.weight.detach() + (change.T if is_transposed(base) else change)
        base.weight = nn.Parameter(merged.to(base.weight.dtype).contiguous(), requires_grad=False)
    _replace(model, {layer: layer.base_layer for layer in layers.values()})
    return model


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside torch.compile's and DDP's wrappers, whose names a file must not hold."""
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return unwrapped(model.module)
    return unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def required_adapters(model: nn.Module) -> dict[str, FourierLinear]:
    if layers := adapters(model):
        return layers
    raise InputError("the model has no Fourier adapter; call burnish.fourier.apply or load first")


def require_plain(model: nn.Module) -> None:
    if layers := adapters(model):
        raise InputError(f"the model already has {len(layers)} adapted layers, such as {next(iter(layers))!r}")


def linear_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Those that an adapter can change: MultiheadAttention reads its projection's weight, and never calls it."""
    modules = dict(unwrapped(model).named_modules())
    uncalled = {each.out_proj for each in modules.values() if isinstance(each, nn.MultiheadAttention)}
    return {name: layer for name, layer in modules.items() if name and is_linear(layer) and layer not in uncalled}


def install(model: nn.Module, layers: Mapping[str, FourierLinear]) -> None:
    model.requires_grad_(False)
    _replace(model, {layer.base_layer: layer for layer in layers.values()})
    # In inference PyTorch's own encoder passes its weights to a fused kernel, unless it finds a hook.
    for module in model.modules():
        if isinstance(module, torch.nn.TransformerEncoder):
            module.use_nested_tensor = False
        if isinstance(module, torch.nn.TransformerEncoderLayer):
            module.register_forward_pre_hook(_do_nothing)


def _do_nothing(*_: object) -> None:
    pass


def _replace(model: nn.Module, replacements: Mapping[nn.Module, nn.Module]) -> None:
    """Under every name that a shared layer has."""
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if module in replacements:
            model.set_submodule(name, replacements[module])


def _matching(wanted: Names, names: Iterable[str], kind: str) -> list[str]:
    """Each of `wanted` must match, so that a misspelt one is not passed over."""
    names = [name for name in names if name]
    found: set[str] = set()
    for target in [wanted] if isinstance(wanted, str) else wanted:
        matches = {name for name in names if f".{name}".endswith(f".{target}")}
        if isinstance(wanted, str) and not matches:
            try:
                matches = set(filter(re.compile(target).fullmatch, names))
            except re.error as error:
                raise InputError(f"{target!r} is not the end of a name, nor a regular expression: {error}") from None
        if not matches:
            ends = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in names))
            raise InputError(f"{target!r} matches no {kind}; the model has {len(names)}, whose names end in: {ends}")
        found |= matches
    return [name for name in names if name in found]
