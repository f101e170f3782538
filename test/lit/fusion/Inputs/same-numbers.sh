#!/bin/bash
# same-numbers.sh FILE SCRATCH FLAG...
# For each `// -----` part of FILE, compares the untransformed program with what
# `tilewright-opt FLAG...` makes of it, and with the compiled program.
set -euo pipefail
file=$1 scratch=$2
shift 2
rm -rf "$scratch" && mkdir -p "$scratch"
csplit --quiet --prefix "$scratch/part" --suffix-format %02d.mlir "$file" '/^\/\/ -----$/' '{*}'
for part in "$scratch"/part*.mlir; do
  echo "$part"
  tilewright-opt "$@" "$part" -o "$part.after"
  tilewright check "$part" "$part.after"
  tilewright check "$part"
done
