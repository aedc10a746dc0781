# Part of ./dev: installs Debian packages, and the Python packages pinned in requirements/.

build_packages=(
  g++ cmake ninja-build ccache lld protobuf-compiler
  libeigen3-dev libopenblas-pthread-dev libgmp-dev libmpfr-dev libonnx-dev libprotobuf-dev
  zlib1g-dev libcsv-dev libcli11-dev libfmt-dev nlohmann-json3-dev librandom123-dev
  libhdf5-dev libaec-dev libutfcpp-dev libgtest-dev libgmock-dev
)
python_packages=(python3 python3-dev python3-venv)

need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Without apt-get, install the equivalents of these Debian packages yourself: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "There is no sudo: install them as root." >&2; exit 1; }
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Installs requirements/$1.txt into .venv, unless these very pins are there already.
need_python() {
  local stamp=.venv/installed-$1
  cat requirements/*.txt | cmp -s - "$stamp" && return
  need_packages "${python_packages[@]}"
  [[ -x .venv/bin/pip ]] || python3 -m venv --clear .venv
  echo "Installing requirements/$1.txt into .venv" >&2
  if grep -qx -- '-r torch.txt' "requirements/$1.txt" && [[ ! -x .venv/bin/torchrun ]]; then
    echo "That includes PyTorch, which takes several GB and over a minute, once." >&2
  fi
  .venv/bin/pip install -q --disable-pip-version-check -r "requirements/$1.txt"
  cat requirements/*.txt >"$stamp"
}
