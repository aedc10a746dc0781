"""Proved Lipschitz brackets of neural networks.

>>> import kinkbound
>>> result = kinkbound.certify(([[3.0, 4.0]], None, [1.0]))
>>> result.lower <= 5 <= result.upper
True
"""

import importlib
import typing

from . import _core
from ._audit import AuditComparison, AuditResult, audit
from ._builder import GraphBuilder
from ._data import Dataset, load_data
from ._domain import Ball, Box
from ._errors import CertificateRejected, InputError, Interrupted
from ._fit import FitResult, fit
from ._gains import GainsResult, gains
from ._graph import Graph
from ._law import DataFloorResult, FloorResult, PlanResult, floor, plan
from ._load import evaluate, load, load_graph
from ._network import Network
from ._network_commands import canon, certify, diff, verify
from ._network_results import CanonResult, CertifyResult, DiffResult, VerifyResult
from ._result import Result
from ._sources import ConstructResult, SampleResult, construct, sample
from ._sweep import SweepResult, sweep
from ._values import RangeResult, SensitivityResult, sensitivity
from ._values import range as range

__version__ = _core.VERSION

# `range` is left out, so that `import *` does not hide Python's own.
__all__ = [
    "AuditComparison",
    "AuditResult",
    "Ball",
    "Box",
    "CanonResult",
    "CertificateRejected",
    "CertifyResult",
    "ConstructResult",
    "DataFloorResult",
    "Dataset",
    "DiffResult",
    "FitResult",
    "FloorResult",
    "GainsResult",
    "Graph",
    "GraphBuilder",
    "InputError",
    "Interrupted",
    "Network",
    "PlanResult",
    "RangeResult",
    "Result",
    "SampleResult",
    "SensitivityResult",
    "SweepResult",
    "VerifyResult",
    "audit",
    "canon",
    "certify",
    "construct",
    "diff",
    "evaluate",
    "fit",
    "floor",
    "gains",
    "load",
    "load_data",
    "load_graph",
    "plan",
    "sample",
    "sensitivity",
    "sweep",
    "verify",
]

if not typing.TYPE_CHECKING:

    def __getattr__(name):
        # Imported on first use, since it imports PyTorch.
        if name == "torch":
            return importlib.import_module("kinkbound.torch")
        raise AttributeError(f"module 'kinkbound' has no attribute {name!r}")
