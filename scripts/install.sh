#!/bin/sh
# Install askless into a virtual environment: install.sh VENV [PIP ARGUMENTS].
# On Linux the usual torch brings gigabytes of CUDA, so a machine that cannot use it gets the CPU build.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$1
shift
[ $# -gt 0 ] || set -- "$root"
if [ "$(uname -sm)" = "Darwin x86_64" ]; then
  echo "torch has no build for Intel Macs. On Apple silicon, use an arm64 shell and Python." >&2
  exit 1
fi
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"

install() { "$venv/bin/pip" install --quiet --constraint "$root/constraints.txt" "$@"; }

# torch's CUDA build needs compute capability 7.5 (Turing) and driver 580.
gpu_suits() {
  nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null |
    awk -F, '$1 + 0 >= 7.5 && $2 + 0 >= 580 { found = 1 } END { exit !found }'
}

if [ "$(uname)" = Linux ] && ! gpu_suits; then
  echo "Installing torch for the CPU: there is no NVIDIA GPU from Turing on with driver 580 or later."
  cpu_torch="$(grep '^torch==' "$root/constraints.txt")+cpu"
  # A wheel that pip already has at hand spares the download.
  install --no-deps --no-index "$cpu_torch" 2>/dev/null ||
    install --no-deps --index-url https://download.pytorch.org/whl/cpu "$cpu_torch"
fi
install "$@"
