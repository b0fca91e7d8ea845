#!/usr/bin/env bash
# Writes the result records of one task that are not there yet. docs/models.md gives the commands before this one.
# Usage: results/evaluate.sh TASK DATA HIJP_MODEL HIJP_DATA
set -euo pipefail
task=$1 data=$2 hijp_model=$3 hijp_data=$4

record() {
  local out
  out="$(dirname "$0")/$task/$1.json"
  shift
  [ -e "$out" ] || hijp eval "$@" --out "$out"
}

record horizon "$task" --data "$data" --episodes 500
record horizon-paper "$task" --data "$data" --episodes 500 --protocol paper
case $task in
  tworoom) record horizon-far "$task" --data "$data" --episodes 500 --tiers 100 ;;
  *) record horizon-far "$task" --data "$data" --episodes 500 --tiers 100,150 ;;
esac
if [ "$task" = pusht ]; then record horizon-scripted "$task" --episodes 200; fi
for planner in inverse guided random still replay; do
  record "$planner" "$task" --data "$data" --episodes 200 --planner "$planner"
done
record cem "$task" --data "$data" --episodes 30 --planner cem
record hijp-inverse "$hijp_model" --data "$hijp_data" --episodes 500
