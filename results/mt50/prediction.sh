#!/usr/bin/env bash
# Trains and scores a short run on ten of Meta-World's tasks, with and without the predictor's loss on the encoder.
set -euo pipefail
cd "$(dirname "$0")/../.."

tasks=assembly,button-press-topdown-wall,coffee-push,door-open,faucet-open
tasks+=,handle-pull-side,pick-out-of-hole,plate-slide,soccer,shelf-place
for weight in 1 0; do
  make metaworld TASK=$tasks EPISODES=20 DATA=runs/prediction OUT=runs/prediction/$weight \
    TRAIN_OPTIONS="--set prediction_weight=$weight steps=2000 control_steps=1500"
done
