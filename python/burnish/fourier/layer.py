"""A frozen linear layer with its adapter."""

import zlib
from typing import Any

import torch
from torch import Tensor, nn

from burnish import InputError, _core
from burnish.fourier import passes
from burnish.fourier.config import Config
from burnish.pytorch.serialize import dtype_name


def is_transposed(layer: nn.Module) -> bool:
    """Hugging Face's Conv1D, as in GPT-2, is a linear layer whose weight is [in, out]."""
    return type(layer).__name__ == "Conv1D" and hasattr(layer, "nf")


def is_linear(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or is_transposed(layer)


def features_of(layer: nn.Module) -> tuple[int, int]:
    """How many inputs and outputs a linear layer has."""
    inputs, outputs = layer.weight.shape if is_transposed(layer) else (layer.in_features, layer.out_features)
    return inputs, outputs


class FourierLinear(nn.Module):
    """`name` is for messages, and gives each layer its own frequencies."""

    def __init__(self, base_layer: nn.Module, config: Config, name: str = "") -> None:
        super().__init__()
        self.base_layer = base_layer
        self.config = config
        self.training = base_layer.training
        self.in_features, self.out_features = features_of(base_layer)
        try:
            support = _core.FourierSupport(
                self.in_features,
                self.out_features,
                config.experts,
                config.coefficients,
                config.frequencies,
                random_bands=config.bands == "random",
                seed=config.seed << 32 | zlib.crc32(name.encode()),
            )
        except InputError as error:
            raise InputError(f"layer {name!r}: {error}") from None
        device = base_layer.weight.device
        for table in ["in_frequencies", "out_frequencies", "places"]:
            self.register_buffer(table, torch.tensor(getattr(support, table), device=device))
        # Halves would lose the optimiser's small steps.
        like = {"device": device, "dtype": torch.promote_types(base_layer.weight.dtype, torch.float32)}
        self.coefficients = nn.Parameter(torch.zeros(*self.places.shape, 2, **like))
        # At first a token takes the experts in whose bands it has the most energy.
        self.router = nn.Parameter(torch.eye(config.experts, config.experts + 1, **like), config.experts > 1)
        self._sizes = [
            *(self.in_features, self.out_features, config.experts, config.top_k, self.places.shape[1]),
            *(len(support.in_frequencies[0]), len(support.out_frequencies)),
        ]

    # Models read these for their type and device.
    @property
    def weight(self) -> Tensor:
        return self.base_layer.weight

    @property
    def bias(self) -> Tensor | None:
        return self.base_layer.bias

    def forward(self, x: Tensor) -> Tensor:
        frozen = self.base_layer(x)
        balance = float(self.config.balance) if self.training else 0.0
        return passes.Adapt.apply(balance, *self._inputs(x, frozen)).view(frozen.shape)

    def gates(self, x: Tensor) -> Tensor:
        """[..., expert]: the factor of each expert's change, which is zero unless the token takes it."""
        with torch.no_grad():
            return passes.forward(*self._inputs(x, self.base_layer(x)))[1].view(*x.shape[:-1], self.config.experts)

    def weight_change(self) -> Tensor:
        """The sum of the experts' changes, [out, in]. No forward or backward pass builds it."""
        types = torch.promote_types(self.coefficients.dtype, torch.float32), self.coefficients.dtype
        adapter = passes.Adapter._make([*self._sizes, self.config.scale, *map(dtype_name, types), False])
        return passes.run((passes.Adapter.weight_change, adapter), [self.coefficients, *self._tables()])[0]

    def extra_repr(self) -> str:
        return f"experts={self.config.experts}, top_k={self.config.top_k}, coefficients={self.places.shape[1]}"

    def _tables(self) -> tuple[Tensor, ...]:
        return self.in_frequencies, self.out_frequencies, self.places

    def _inputs(self, x: Tensor, frozen: Tensor) -> tuple[Any, ...]:
        x = x.to(frozen.dtype)  # as autocast did for the frozen layer
        tokens = x.reshape(-1, self.in_features), frozen.reshape(-1, self.out_features)
        return *tokens, self.coefficients, self.router, *self._tables(), self._sizes, float(self.config.scale)
