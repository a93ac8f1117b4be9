"""An adapter's folder: its tensors as safetensors, and its settings as JSON."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from burnish import InputError
from burnish.fourier.config import Config
from burnish.fourier.layer import FourierLinear, features_of
from burnish.fourier.model import install, linear_layers, require_plain, required_adapters, unwrapped

# Not peft's names, which would make transformers take the folder for one of peft's.
CONFIG_FILE = "fourier_config.json"
TENSOR_FILE = "fourier_adapter.safetensors"
FORMAT = "burnish.fourier"
VERSION = 1


def save(model: nn.Module, folder: str | os.PathLike[str]) -> None:
    """Writes the adapters, and the modules that train beside them. No frozen weight is saved."""
    layers = required_adapters(model)
    tensors = _adapter_tensors(layers) | _trained_tensors(unwrapped(model))
    description = {
        "format": FORMAT,
        "version": VERSION,
        "config": dataclasses.asdict(next(iter(layers.values())).config),
        "layers": {name: [layer.in_features, layer.out_features] for name, layer in layers.items()},
    }
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    _write(Path(folder, TENSOR_FILE), safetensors.torch.save(copies, {"format": "pt"}))
    _write(Path(folder, CONFIG_FILE), f"{json.dumps(description, indent=2)}\n".encode())


def load[Model: nn.Module](model: Model, folder: str | os.PathLike[str]) -> Model:
    """Puts a saved adapter into `model`, in place, ready to run or to train on. An error leaves the model as it was."""
    require_plain(model)
    config, features = _read_description(Path(folder, CONFIG_FILE))
    path = Path(folder, TENSOR_FILE)
    try:
        saved = safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read {path}: {error}") from None

    def mismatch(what: str) -> InputError:
        return InputError(f"the adapter in {folder} is for another model: {what}")

    linears = linear_layers(model)
    for name, (inputs, outputs) in features.items():
        wanted = f"it adapts layer {name!r}, of {inputs} inputs and {outputs} outputs"
        if name not in linears:
            raise mismatch(f"{wanted}, which is not among this model's {len(linears)} linear layers")
        if (found := features_of(linears[name])) != (inputs, outputs):
            raise mismatch(f"{wanted}, but here that layer has {found[0]} and {found[1]}")
    layers = {name: FourierLinear(linears[name], config, name) for name in features}

    own = _adapter_tensors(layers)
    if missing := own.keys() - saved.keys():
        raise InputError(f"{path} lacks {min(missing)!r}, which {CONFIG_FILE} calls for")
    destinations = unwrapped(model).state_dict(keep_vars=True) | own
    for name, tensor in saved.items():
        if name not in destinations:
            raise mismatch(f"it holds {name!r}, of shape {list(tensor.shape)}, which this model lacks")
        if tensor.shape != destinations[name].shape:
            raise mismatch(f"its {name!r} is {list(tensor.shape)}, but here that is {list(destinations[name].shape)}")

    install(model, layers)
    for name, tensor in saved.items():
        with torch.no_grad():
            destinations[name].copy_(tensor)
        if name not in own and isinstance(destinations[name], nn.Parameter):
            destinations[name].requires_grad_(True)
    return model


def _adapter_tensors(layers: dict[str, FourierLinear]) -> dict[str, Tensor]:
    """With the frequencies and places, so that a file does not depend on how they are drawn."""
    return {
        name: tensor
        for prefix, layer in layers.items()
        for name, tensor in [*layer.named_parameters(prefix, False), *layer.named_buffers(prefix, False)]
    }


def _trained_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Under the names that they had before the model was adapted. A batch norm's statistics go with its weights."""
    state = model.state_dict(keep_vars=True)
    original_names = {layer.base_layer: name for name, layer in required_adapters(model).items()}
    tensors = {}
    for prefix, module in model.named_modules():
        trained = [each for each in module.named_parameters(recurse=False) if each[1].requires_grad]
        if trained and not isinstance(module, FourierLinear):
            for name, tensor in [*trained, *module.named_buffers(recurse=False)]:
                if f"{prefix}.{name}".lstrip(".") in state:
                    tensors[f"{original_names.get(module, prefix)}.{name}".lstrip(".")] = tensor
    return tensors


def _read_description(path: Path) -> tuple[Config, dict[str, tuple[int, int]]]:
    try:
        description: Any = json.loads(path.read_bytes())  # which takes a byte-order mark, and UTF-16
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path} was not written by burnish.fourier.save: its format is not {FORMAT!r}")
    if description.get("version") != VERSION:
        raise InputError(f"{path} is of version {description.get('version')}, but this Burnish reads {VERSION}")
    try:
        features = {name: (inputs, outputs) for name, (inputs, outputs) in description["layers"].items()}
        return Config(**description["config"]), features
    except (AttributeError, KeyError, TypeError, ValueError, InputError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)
