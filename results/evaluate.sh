#!/usr/bin/env bash
# Writes those records of a model that FOLDER lacks. docs/tasks.md says how to collect DATA and train MODEL.
# Usage: results/evaluate.sh TASK DATA MODEL FOLDER
set -euo pipefail
task=$1 data=$2 model=$3 folder=$4

record() {
  [ -e "$folder/$1.json" ] || hijp eval "$model" "${@:2}" --out "$folder/$1.json"
}

record default --data "$data" --episodes 500
record all --data "$data" --disturb all
record any --goals any --episodes 250
record lens --data "$data" --disturb lens
[ "$task" != pusht ] || record classic --goals classic --episodes 250
arrival=$folder/arrival.json
[ -e "$arrival" ] || python "$(dirname "$0")/../benchmarks/arrival.py" "$model" "$data" --out "$arrival"
