"""The ways of adapting a model that are compared."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import peft
import torch
from torch import Tensor, nn

from burnish import fourier

RANK = 16
EXPERTS = 4
TOP_K = 2


def add_lora(model: nn.Module, targets: list[str]) -> None:
    peft.inject_adapter_in_model(peft.LoraConfig(r=RANK, lora_alpha=RANK, target_modules=targets), model)


def add_fourier_ft(model: nn.Module, targets: list[str], parameters: int, seed: int = 0) -> None:
    settings = {"n_frequency": parameters, "random_loc_seed": seed, "init_weights": True}
    peft.inject_adapter_in_model(peft.FourierFTConfig(target_modules=targets, **settings), model)
    # peft leaves these on the host, and would wait for a copy of them in every call.
    for layer in model.modules():
        if isinstance(layer, peft.tuners.fourierft.FourierFTLayer):
            layer.indices["default"] = layer.indices["default"].to(layer.weight.device)


class LoraMixture(nn.Module):
    """LoRA's rank, shared out among routed experts, with the Switch Transformer's balance loss."""

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        linear = functools.partial(nn.Linear, bias=False, device=base.weight.device)
        self.down, self.up = linear(base.in_features, RANK), linear(RANK, base.out_features)
        self.router = linear(base.in_features, EXPERTS)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        chances = self.router(x).softmax(-1)
        chosen = torch.zeros_like(chances).scatter(-1, chances.topk(TOP_K).indices, 1)
        self.balance_loss = 0.01 * EXPERTS * (chosen.mean((0, 1)) / TOP_K * chances.mean((0, 1))).sum()
        parts = self.down(x).unflatten(-1, (EXPERTS, -1)) * (EXPERTS * chances * chosen)[..., None]
        return self.base(x) + self.up(parts.flatten(-2))


def _add_mixture(model: nn.Module, targets: list[str], _seed: int) -> None:
    for name, layer in list(model.named_modules()):
        if name.rpartition(".")[2] in targets:
            model.set_submodule(name, LoraMixture(layer))


def _quarter_of_lora(model: nn.Module) -> int:
    """Parameters for one square layer, in whole coefficients of each expert beside the router."""
    router = EXPERTS * (EXPERTS + 1)
    width: int = model.config.hidden_size
    return (2 * width * RANK // 4 - router) // (2 * EXPERTS) * (2 * EXPERTS) + router


def _add_fourier(model: nn.Module, targets: list[str], seed: int, bands: str = "contiguous") -> None:
    coefficients = (_quarter_of_lora(model) - EXPERTS * (EXPERTS + 1)) // (2 * EXPERTS)
    fourier.apply(model, targets, experts=EXPERTS, top_k=TOP_K, coefficients=coefficients, bands=bands, seed=seed)


@dataclass(frozen=True)
class Method:
    add: Callable[[nn.Module, list[str], int], None] | None  # takes a frozen encoder, the targets and a seed
    highest_rate: float

    @property
    def rates(self) -> list[float]:
        """Every method has as many, as far apart."""
        return [round(self.highest_rate / 3**step, 5) for step in reversed(range(4))]


METHODS = {
    "Burnish": Method(_add_fourier, 9e-3),
    "LoRA": Method(lambda model, targets, _: add_lora(model, targets), 0.027),
    "FourierFT": Method(lambda model, names, seed: add_fourier_ft(model, names, _quarter_of_lora(model), seed), 0.54),
    "Burnish, random bands": Method(functools.partial(_add_fourier, bands="random"), 9e-3),
    "Mixture of LoRAs": Method(_add_mixture, 0.027),
    "Heads only": Method(None, 0.27),
}
