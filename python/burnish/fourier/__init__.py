"""Fourier adapters: fine-tuning with a mixture of experts in the frequency domain. See docs/fourier.md."""

from burnish.fourier.config import Config
from burnish.fourier.files import load, save
from burnish.fourier.layer import FourierLinear
from burnish.fourier.model import adapters, apply, merge
from burnish.fourier.spectra import Spectra, report

__all__ = ["Config", "FourierLinear", "Spectra", "adapters", "apply", "load", "merge", "report", "save"]
