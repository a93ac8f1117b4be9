"""Burnish turns PyTorch and ONNX models into verified CuTe kernels.

`torch.compile(model, backend="burnish")` needs no import, and importing this package does not import PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from burnish._core import Error, InputError, JobError, UnsupportedError, __version__
from burnish.model import Model, load

if TYPE_CHECKING:
    from burnish import fourier as fourier
    from burnish.pytorch.engine import export as export

__all__ = ["Error", "InputError", "JobError", "Model", "UnsupportedError", "__version__", "load"]


def __getattr__(name: str) -> Any:
    if name == "fourier":
        return importlib.import_module("burnish.fourier")
    if name != "export":
        raise AttributeError(f"module 'burnish' has no attribute {name!r}")
    from burnish.pytorch.engine import export

    return export
