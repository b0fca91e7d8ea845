#!/usr/bin/env bash
# Writes those result records of a shipped model that are not there yet. docs/models.md says how to collect DATA.
# Usage: results/models/evaluate.sh TASK DATA
set -euo pipefail
task=$1 data=$2 results=$(dirname "$0")/..

record() {
  local out=$results/$1.json model=$2
  shift 2
  [ -e "$out" ] || hijp eval "$model" "$@" --out "$out"
}
own() { record "models/$task/$1" "$task" --data "$data" "${@:2}"; }

own default --episodes 500
own all --disturb all
own lens --disturb lens

copy=$(mktemp -d)
trap 'rm -r "$copy"' EXIT
cp "$results/../src/hijp/shipped/$task"/* "$copy"
sed -i.old 's/"plan_with_past": false/"plan_with_past": true/' "$copy/model.json"
record "models/$task/with-past" "$copy" --data "$data"

arrival=$results/arrival/$task.json
[ -e "$arrival" ] || { python "$results/../benchmarks/arrival.py" "$task" "$data" >"$copy/out" && mv "$copy/out" "$arrival"; }

record "compact/$task/all" "$results/compact/$task/model" --data "$data" --disturb all
record "models/$task/any" "$task" --goals any --episodes 250
direct=$([ "$task" = pusht ] && echo checked || echo paced)
[ "$task" = reacher ] || record "models/$task/any-direct" "$task" --goals any --episodes 250 --planner "$direct"
if [ "$task" = pusht ]; then
  record models/pusht/classic pusht --goals classic --episodes 250
  record models/pusht/classic-direct pusht --goals classic --episodes 250 --planner "$direct"
  for name in {any,classic}-no-{poser,second-look}; do
    out=$results/models/pusht/$name.json
    [ -e "$out" ] || python "$results/without.py" "${name#*-no-}" pusht "${name%%-*}" "$out"
  done
fi
for kind in light sensor bump clutter; do own "$kind" --disturb "$kind" --tiers hard; done
own inverse --planner inverse
own cem --planner cem --episodes 30
own paper --protocol paper
