"""Measure kinkbound beside its peers, and print Markdown tables. See docs/benchmarks.md."""

import argparse
import importlib
import os
import shutil
import sys
from pathlib import Path

from process import BenchmarkError

SECTIONS = (
    "sdp",
    "large",
    "width",
    "mip",
    "threads",
    "hard",
    "deep_sdp",
    "deep_large",
    "deep_mip",
    "deep_gaps",
    "cells",
    "convolution",
    "wide",
    "data_floor",
    "training",
    "radii",
    "values",
    "penalty",
    "deep_floor",
    "reading",
    "interfaces",
)
# These need other people's models, so they run only when named.
NAMED_ONLY = ("pretrained", "deep_resnet", "glipsdp")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    name = next(names, os.uname().machine)
    return f"{name}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the kinkbound executable")
    known = SECTIONS + NAMED_ONLY
    choices = f"of {', '.join(known)}; default: all but {', '.join(NAMED_ONLY)}"
    parser.add_argument("sections", nargs="*", help=choices)
    options = parser.parse_args()
    if shutil.which(options.binary) is None:
        parser.error(f"{options.binary} is not an executable: run ./dev build")
    if unknown := [name for name in options.sections if name not in known]:
        parser.error(f"there is no section '{unknown[0]}': choose from {', '.join(known)}")

    # BLAS reads these as it loads, so the sections, which import NumPy, are imported afterwards.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    print(machine())
    failed = False
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        try:
            importlib.import_module(name).report(options.binary)
        except (BenchmarkError, ModuleNotFoundError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
