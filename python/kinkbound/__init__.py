"""Proved Lipschitz brackets of two-layer networks."""

from ._errors import CertificateRejected, InputError, Interrupted
from ._network import Network

__all__ = ["CertificateRejected", "InputError", "Interrupted", "Network"]
