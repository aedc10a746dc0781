"""Builds the source archive and a self-contained wheel, and tries each way to install.

`./dev package` runs this with the tools of requirements/package.txt on the PATH.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import licences

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
DIGITS = ROOT / "examples/digits-64x128x10.safetensors"
#: The libraries of the manylinux policy that kinkbound uses.
ON_EVERY_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|z|dl|pthread|gcc_s|stdc\+\+))\.so\.\d+")
START = time.monotonic()


def say(text: str) -> None:
    print(f"[{time.monotonic() - START:4.0f} s] {text}", flush=True)


def check(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {fault}")


def run(*command: str | Path, cwd: Path | None = None, code: int = 0) -> str:
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    line = " ".join(map(str, command))
    check(done.returncode == code, f"{line} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    check(len(found) == 1, f"{folder} has {len(found)} files like {pattern}")
    return found[0]


def build_distributions(work: Path) -> tuple[Path, Path]:
    """The wheel is built from the source archive, then given its libraries and their licences."""
    run(sys.executable, "-m", "build", "--outdir", work / "plain", ROOT)
    run("auditwheel", "repair", "--wheel-dir", work / "repaired", only(work, "plain/*.whl"))
    run("wheel", "unpack", "--dest", work / "unpacked", only(work, "repaired/*.whl"))
    unpacked = only(work, "unpacked/*")
    licences.add(unpacked)
    run("wheel", "pack", "--dest-dir", work, unpacked)
    DIST.mkdir(exist_ok=True)
    archive = shutil.copy(only(work, "plain/*.tar.gz"), DIST)
    wheel = shutil.copy(only(work, "*.whl"), DIST)
    return Path(archive), Path(wheel)


def check_contents(wheel: Path) -> None:
    check("manylinux" in wheel.name, f"{wheel.name} follows no manylinux policy")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    notices = [f"/licenses/bundled/{name}.txt" for name in licences.BUNDLED]
    for end in ["/py.typed", "/_core.pyi", "/scripts/kinkbound", "/licenses/LICENSE", *notices]:
        check(any(name.endswith(end) for name in names), f"the wheel lacks {end}")
    strays = [name for name in names if re.search(r"\.(hpp|cmake|a)$|libkinkbound", name)]
    check(not strays, f"the wheel holds files of the C++ package: {strays}")


def check_self_contained(environment: Path) -> None:
    """This machine has every library, so running proves nothing: ask where each one is found."""
    for binary in only(environment, "lib/**/kinkbound/_core*.so"), environment / "bin/kinkbound":
        # ldd fails on a static binary, which needs nothing.
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True).stdout
        for name, place in re.findall(r"(\S+) => (.*)", listing):
            check(
                ON_EVERY_SYSTEM.fullmatch(name) or place.startswith(str(environment)),
                f"{binary.name} needs {name}, which the wheel does not hold",
            )


def try_pip(source: str | Path, folder: Path) -> Path:
    environment = folder / "venv"
    run(sys.executable, "-m", "venv", environment)
    # pip's cache could answer with a wheel from an earlier run.
    run(environment / "bin/pip", "install", "--no-cache-dir", source, cwd=folder)
    job = shutil.copy(ROOT / "tools/main_job.py", folder)
    model = shutil.copy(DIGITS, folder)
    say("  " + run(environment / "bin/python", "-I", job, model, cwd=folder).strip())
    return environment


def try_cmake(folder: Path) -> None:
    # As deep as build/, so that ccache serves both.
    build = ROOT / "build-install"
    run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja")
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")
    for path in prefix.rglob("*.cmake"):
        check(str(ROOT) not in path.read_text(), f"{path.name} names the checkout")
    exported = run("nm", "-D", "--defined-only", "-j", only(prefix, "lib*/**/libkinkbound.so"))
    foreign = [name for name in exported.split() if not re.match(r"_Z[A-Z]+9kinkbound", name)]
    check(not foreign, f"the library exports {foreign[:5]}")

    project = shutil.copytree(ROOT / "examples/cpp", folder / "project")
    # Each installed header must compile with only what the package gives.
    with (project / "main.cpp").open("a") as source:
        for header in sorted(prefix.glob("include/kinkbound/*.hpp")):
            source.write(f"#include <kinkbound/{header.name}>\n")
    # Projects written for the first release must still find the package.
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write("find_package(kinkbound 0.1 REQUIRED)\n")
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=project)
    run("cmake", "--build", "build", cwd=project)
    answer = run(project / "build/steepness", DIGITS).strip()
    lower, upper = map(float, answer.split(" <= L <= "))
    check(44.5 < lower <= upper <= 1.001 * lower < 44.7, f"a wrong bracket: {answer}")
    run(prefix / "bin/kinkbound", "certify", DIGITS, "--at-most", "44.7")
    run(prefix / "bin/kinkbound", "certify", DIGITS, "--at-most", "44.5", code=1)
    refusal = run(project / "build/steepness", "absent.onnx", cwd=folder, code=2)
    check("absent.onnx" in refusal, f"InputError lost its message: {refusal}")
    say(f"  {answer}")


def main() -> None:
    for name in "PYTHONPATH", "LD_LIBRARY_PATH":
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="kinkbound-package-") as temporary:
        work = Path(temporary).resolve()
        say("Building the source archive and the wheel")
        archive, wheel = build_distributions(work)
        check_contents(wheel)
        say("Installing the wheel")
        check_self_contained(try_pip(wheel, work / "wheel"))
        say("Installing the source archive")
        try_pip(archive, work / "archive")
        if (ROOT / ".git").exists():
            say("Installing the last commit through git")
            try_pip(f"git+{ROOT.as_uri()}", work / "git")
        else:
            say("Not trying git, as this is no repository")
        say("Installing with CMake, and building examples/cpp against that")
        try_cmake(work / "cmake")
    for path in archive, wheel:
        say(f"Made dist/{path.name}, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
