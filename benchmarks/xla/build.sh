#!/usr/bin/env bash
# Links driver.cc against the XLA in the tensorflow-cpu wheel, and prints the program's path.
# Needs Linux on x86-64, g++ 12 or later, and over 1 GB of disk.
#   XLA_DRIVER_VENV  an existing venv that already has this version of the wheel
set -euo pipefail

version=2.21.0
source=$(dirname "${BASH_SOURCE[0]}")/driver.cc
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hloscope-benchmarks
venv=${XLA_DRIVER_VENV:-$cache/venv}
mkdir -p "$cache"

if [[ ! $cache/driver -nt $source ]]; then
  if ! compgen -G "$venv/lib/*/site-packages/tensorflow_cpu-$version.dist-info" >/dev/null; then
    "${PYTHON:-python3}" -m venv "$venv"
    # Only the headers and the shared libraries are needed.
    "$venv/bin/python" -m pip install --quiet --no-deps --no-compile "tensorflow-cpu==$version" >&2
  fi
  tf=$(compgen -G "$venv/lib/*/site-packages/tensorflow")
  # NDEBUG and the ABI flags match those that the wheel was built with.
  flags=(-std=c++17 -O1 -DNDEBUG -w -D_GLIBCXX_USE_CXX11_ABI=1 -DEIGEN_MAX_ALIGN_BYTES=64 -I"$tf/include")
  for dir in com_google_highway highwayhash farmhash_archive/src llvm-project/{llvm,mlir}/include; do
    flags+=(-I"$tf/include/external/$dir")
  done
  "${CXX:-g++}" "${flags[@]}" "$source" -o "$cache/driver" \
    -L"$tf" -l:libtensorflow_cc.so.2 -l:libtensorflow_framework.so.2 -Wl,-rpath,"$tf"
fi
echo "$cache/driver"
