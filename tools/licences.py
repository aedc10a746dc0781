"""Gives a wheel the licences of the code that it bundles, as Debian's packages state them."""

import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

#: The Debian package of all code that is compiled, linked or copied into the wheel.
BUNDLED = {
    "CLI11": "libcli11-dev",
    "Eigen": "libeigen3-dev",
    "fmt": "libfmt-dev",
    "GCC-runtime": "libstdc++6",
    "glibc": "libc6-dev",
    "GMP": "libgmp-dev",
    "HDF5": "libhdf5-dev",
    "libaec": "libaec-dev",
    "libcsv": "libcsv-dev",
    "MPFR": "libmpfr-dev",
    "nlohmann-json": "nlohmann-json3-dev",
    "ONNX": "libonnx-dev",
    "OpenBLAS": "libopenblas-pthread-dev",
    "protobuf": "libprotobuf-dev",
    "Random123": "librandom123-dev",
    "utfcpp": "libutfcpp-dev",
    "zlib": "zlib1g-dev",
}
#: The shared libraries of those packages, which auditwheel may copy.
LIBRARIES = re.compile(r"lib(csv|fmt|gmp|gmpxx|mpfr|protobuf-lite)-")
COMMON = Path("/usr/share/common-licenses")


def debian_notice(package: str) -> str:
    path = Path("/usr/share/doc", package, "copyright")
    if not path.exists():
        sys.exit(f"{path} is missing. Build the wheel on Debian or Ubuntu, with {package}.")
    origin = "Built from the source package ${source:Package} ${source:Version}.\n"
    versions = subprocess.check_output(["dpkg-query", "-W", "-f", origin, package], text=True)
    return f"{versions.splitlines()[0]}\n\n{path.read_text(encoding='utf-8')}"


def nanobind_notices() -> dict[str, str]:
    nanobind = metadata.distribution("nanobind")
    header = Path(str(nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")))
    licence = nanobind.read_text("licenses/LICENSE")
    if licence is None:
        sys.exit("nanobind's licence is not in its metadata: update tools/licences.py.")
    return {"nanobind": licence, "robin-map": header.read_text().partition("#ifndef")[0]}


def add(unpacked_wheel: Path) -> None:
    for library in unpacked_wheel.glob("kinkbound.libs/*"):
        if not LIBRARIES.match(library.name):
            sys.exit(f"The wheel bundles {library.name}: add its licence in tools/licences.py.")
    (information,) = unpacked_wheel.glob("*.dist-info")
    folder = information / "licenses/bundled"
    (folder / COMMON.name).mkdir(parents=True)
    notices = {name: debian_notice(package) for name, package in BUNDLED.items()}
    for name, notice in (notices | nanobind_notices()).items():
        (folder / f"{name}.txt").write_text(notice, encoding="utf-8")
    # Debian's notices only point to the full texts.
    for text in COMMON.iterdir():
        if any(f"{COMMON.name}/{text.name}" in notice for notice in notices.values()):
            shutil.copy(text, folder / COMMON.name)
