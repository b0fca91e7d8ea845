#!/usr/bin/env bash
# Writes those records of an OGBench task that are not there yet. docs/tasks/ogbench.md says how to train MODEL.
# Usage: results/ogbench/evaluate.sh TASK MODEL
set -euo pipefail
task=$1 model=$2 out=$(dirname "$0")/$1

record() { [ -e "$out/$1.json" ] || hijp eval "$model" --goals official --out "$out/$1.json" "${@:2}"; }

record official --episodes 250
[ "$task" = cube-single ] || record official-mover --episodes 50 --planner mover
if [[ $task = cube-* && ! -e $out/official-no-retreat.json ]]; then
  python "$out/../../without.py" retreat "$model" official "$out/official-no-retreat.json"
fi
