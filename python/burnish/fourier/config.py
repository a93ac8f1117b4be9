"""An adapter's settings."""

import math
from dataclasses import dataclass
from typing import Literal

from burnish import InputError

_LARGEST = 2**31


@dataclass(frozen=True)
class Config:
    experts: int = 4
    top_k: int = 2
    coefficients: int | None = None  # complex ones, of each expert in each layer; 256, or all that its band holds
    frequencies: int = 128  # along each axis of a layer, unless the coefficients need more
    bands: Literal["contiguous", "random"] = "contiguous"
    scale: float = 8.0
    balance: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in {"experts": 1, "top_k": 1, "coefficients": 1, "frequencies": 1, "seed": 0}.items():
            value = getattr(self, name)
            if name == "coefficients" and value is None:
                continue
            if type(value) is not int or not least <= value < _LARGEST:
                raise InputError(f"{name} must be a whole number from {least} to {_LARGEST - 1}, but is {value!r}")
        for name in ["scale", "balance"]:
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise InputError(f"{name} must be a number that is finite and not negative, but is {value!r}")
        if self.top_k > self.experts:
            raise InputError(f"top_k is {self.top_k}, but there are only {self.experts} experts")
        if self.bands not in ("contiguous", "random"):
            raise InputError(f"bands must be 'contiguous' or 'random', but is {self.bands!r}")
