#!/usr/bin/env bash
# Writes those result records of a shipped model that are not there yet. docs/models.md says how to collect DATA.
# Usage: results/models/evaluate.sh TASK DATA
set -euo pipefail
task=$1 data=$2

record() {
  local out
  out="$(dirname "$0")/$task/$1.json"
  shift
  [ -e "$out" ] || hijp eval "$task" "$@" --out "$out"
}

record horizon --data "$data" --episodes 500
record horizon-paper --data "$data" --episodes 500 --protocol paper
case $task in
  tworoom) record horizon-far --data "$data" --episodes 500 --tiers 100 ;;
  *) record horizon-far --data "$data" --episodes 500 --tiers 100,150 ;;
esac
if [ "$task" = pusht ]; then record horizon-scripted --episodes 200; fi
for planner in inverse guided random still replay; do
  record "$planner" --data "$data" --episodes 200 --planner "$planner"
done
record cem --data "$data" --episodes 30 --planner cem
