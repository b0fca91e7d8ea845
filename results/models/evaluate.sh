#!/usr/bin/env bash
# Writes those result records of a shipped model that are not there yet. docs/models.md says how to collect DATA.
# Usage: results/models/evaluate.sh TASK DATA
set -euo pipefail
task=$1 data=$2

record() {
  local out
  out=$(dirname "$0")/$task/$1.json
  [ -e "$out" ] || hijp eval "$task" "${@:2}" --out "$out"
}

record default --data "$data" --episodes 500
record all --data "$data" --disturb all
record lens --data "$data" --disturb lens
record any --goals any --episodes 250
[ "$task" != pusht ] || record classic --goals classic --episodes 250
