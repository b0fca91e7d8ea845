# LeRobot's environment, and a simulated task from demonstrations to a score. The root's Makefile runs this.
ifeq ($(MAKECMDGOALS),metaworld-task)
RIG := metaworld
TASK ?= pick-place
EPISODES ?= 50
CAMERAS := observation.images.corner2,observation.images.gripperPOV
IMAGE_SIZE := 96
CHUNK_STEPS := 4
TRAIN_OPTIONS ?= --method recipe
else
RIG := aloha
TASK ?= transfer-cube
EPISODES ?= 100
CAMERAS := observation.images.top,observation.images.left_wrist,observation.images.right_wrist
IMAGE_SIZE := 48x64
CHUNK_STEPS := 20
TRAIN_OPTIONS ?= --preset demonstrations
endif
DEMONSTRATIONS ?= 50
ACT ?= act
OUT ?= runs/$(RIG)/$(TASK)
DATA ?= $(OUT)
ENV ?= $(CURDIR)/.venv-lerobot
BIN := $(ENV)/bin
# Both policies plan only at multiples of this, so the pictures in between would be wasted.
EVAL = $(BIN)/lerobot-eval --env.type=$(RIG)_lite --env.task=$(TASK) --env.draw_every=$(CHUNK_STEPS) \
	--eval.n_episodes=$(EPISODES) --eval.batch_size=10 --eval.use_async_envs=false $(if $(RECOLOURED),--env.recoloured=true)
CHANGED = $(MAKE) --file $(firstword $(MAKEFILE_LIST)) aloha RECOLOURED=1 DEMONSTRATIONS=10 STEPS=$(or $(STEPS),2000) \
	DATA=$(OUT)/recoloured

# conda-forge has a torch without CUDA, which saves several GB.
ifeq ($(shell command -v micromamba),)
CREATE ?= python3.12 -m venv $(ENV)
else
CREATE ?= micromamba create --quiet --yes --prefix $(ENV) --channel conda-forge python=3.12 pip \
	pytorch-cpu=2.10 'torchvision=0.25=cpu*' 'numpy<2.3' 'setuptools<82'
endif

.PHONY: aloha aloha-act aloha-init metaworld-task lerobot test-lerobot
.DELETE_ON_ERROR:

aloha metaworld-task: $(OUT)/$(if $(DISTURB),$(DISTURB)/)eval_info.json
	@grep --max-count 1 pc_success $<

aloha-act: $(OUT)/$(ACT)/eval_info.json
	@grep --max-count 1 pc_success $<

aloha-init: $(OUT)/recoloured/unchanged/eval_info.json
	$(CHANGED) OUT=$(OUT)/recoloured/from-nothing
	$(CHANGED) OUT=$(OUT)/recoloured/init INIT=$(OUT)/model

lerobot: $(ENV)/installed

test-lerobot: $(ENV)/installed
	$(BIN)/python -m pip install --quiet pytest hypothesis
	$(BIN)/pytest tests/integrations/test_lerobot_rigs.py tests/integrations/test_lerobot_loop.py

$(ENV)/created:
	$(CREATE)
	touch $@

$(ENV)/installed: pyproject.toml integrations/lerobot/pyproject.toml integrations/lerobot/rigs/pyproject.toml \
		src/hijp/runtime/hijp_runtime.py | $(ENV)/created
	$(BIN)/python -m pip install --quiet --editable '.[import,onnx]' \
		--editable integrations/lerobot --editable integrations/lerobot/rigs
	touch $@

$(DATA)/demonstrations: | $(ENV)/installed
	$(BIN)/python -m hijp_rigs.record $(TASK) --out $@ --episodes $(DEMONSTRATIONS) \
		$(if $(RECOLOURED),--recoloured)

$(DATA)/.imported: | $(DATA)/demonstrations
	$(BIN)/hijp import $(DATA)/demonstrations --out $(DATA)/data --camera $(CAMERAS) --image-size $(IMAGE_SIZE) \
		--input-key observation.state --chunk-steps $(CHUNK_STEPS) --frame-stride-steps 2
	touch $@

# A training that SIGTERM stopped exits with 0 too, so its last line must say that every step is done.
$(OUT)/.trained: $(DATA)/.imported
	$(BIN)/hijp train $(DATA)/data --out $(OUT)/model $(TRAIN_OPTIONS) $(if $(STEPS),--steps $(STEPS)) \
		$(if $(INIT),--init $(INIT)) | grep ': \([0-9,]*\) of \1 steps'
	touch $@

$(OUT)/policy/runtime.json: $(OUT)/.trained
	$(BIN)/hijp export $(OUT)/model --out $(@D) --runtime --overwrite

$(OUT)/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D)

$(OUT)/%/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D) --env.disturb=$*

$(OUT)/recoloured/unchanged/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D) --env.recoloured=true

$(OUT)/$(ACT)/training/checkpoints/last: $(OUT)/.trained
	rm -rf $(OUT)/$(ACT)/training
	$(BIN)/python -m hijp_rigs.act $(OUT)/model --output_dir=$(OUT)/$(ACT)/training \
		--dataset.repo_id=local/$(TASK) --dataset.root=$(DATA)/demonstrations $(ACT_OPTIONS)

$(OUT)/$(ACT)/eval_info.json: $(OUT)/$(ACT)/training/checkpoints/last
	$(EVAL) --policy.path=$</pretrained_model --output_dir=$(@D)
