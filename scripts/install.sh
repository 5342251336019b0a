#!/bin/sh
# Install askless into a virtual environment: install.sh VENV [PIP ARGUMENTS].
# On Linux the usual torch brings gigabytes of CUDA, so a machine with no GPU gets the CPU build.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$1
shift
[ $# -gt 0 ] || set -- "$root"
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"

install() { "$venv/bin/pip" install --quiet --constraint "$root/constraints.txt" "$@"; }

if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
  cpu_torch="$(grep '^torch==' "$root/constraints.txt")+cpu"
  # A wheel that pip already has at hand spares the download.
  install --no-deps --no-index "$cpu_torch" 2>/dev/null ||
    install --no-deps --index-url https://download.pytorch.org/whl/cpu "$cpu_torch"
fi
install "$@"
