#!/usr/bin/env bash
# conda-bin.sh PACKAGE: installs a conda-forge package under .cache, and prints its bin directory.
set -euo pipefail
prefix="$(cd "$(dirname "$0")/.." && pwd)/.cache/${1//[=*]/-}"
if [ ! -d "$prefix/bin" ]; then
  command -v micromamba >/dev/null || { echo "This needs $1. Put it on the path, or install micromamba." >&2 && exit 1; }
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2
fi
echo "$prefix/bin"
