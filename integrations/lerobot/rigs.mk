# LeRobot's environment, and a simulated task from demonstrations to a score. The root's Makefile runs this.
ifeq ($(MAKECMDGOALS),metaworld)
TASK ?= mt50
EPISODES ?= 10
OUT ?= runs/metaworld
CAMERAS := observation.images.corner2
IMAGE_SIZE ?= 112
CHUNK_STEPS := 4
FRAME_STRIDE_STEPS ?= 4
RECORD_OPTIONS := --cameras corner2 --image-size 192
# The table fills only the middle of the picture, and a puck is a few pixels wide.
IMPORT_OPTIONS := --crop 64,40,120,120 --input-key observation.state --keep-pauses
else ifneq ($(filter metaworld-%,$(MAKECMDGOALS)),)
ifeq ($(MAKECMDGOALS),metaworld-mend)
DEMONSTRATIONS ?= 10
EPISODES ?= 100
OUT ?= runs/metaworld/$(TASK)-mended
endif
RIG := metaworld
TASK ?= pick-place
EPISODES ?= 50
CAMERAS := observation.images.corner2,observation.images.gripperPOV
IMAGE_SIZE := 96
CHUNK_STEPS := 4
IMPORT_OPTIONS := --input-key observation.state
else
RIG := aloha
TASK ?= transfer-cube
EPISODES ?= 100
CAMERAS := observation.images.top,observation.images.left_wrist,observation.images.right_wrist
IMAGE_SIZE := 72x96
CHUNK_STEPS := 20
endif
DEMONSTRATIONS ?= 50
CORRECTIONS ?= 10
FRAME_STRIDE_STEPS ?= 2
ACT ?= act
OUT ?= runs/$(RIG)/$(TASK)
DATA ?= $(OUT)
SCORED ?= $(OUT)$(if $(DISTURB),/$(DISTURB))
ENV ?= $(CURDIR)/.venv-lerobot
BIN := $(ENV)/bin
# Both policies plan only at multiples of this, so the pictures in between would be wasted.
EVAL = $(BIN)/lerobot-eval --env.type=$(RIG)_lite --env.task=$(TASK) --env.draw_every=$(CHUNK_STEPS) \
	--eval.n_episodes=$(EPISODES) --eval.batch_size=10 --eval.use_async_envs=false $(if $(RECOLOURED),--env.recoloured=true)
RECORD = $(BIN)/python -m hijp_rigs.record $(TASK) --out $@ --draw-every $(FRAME_STRIDE_STEPS) $(RECORD_OPTIONS)
IMPORT = $(BIN)/hijp import $| --out $(@D)/data --camera $(CAMERAS) --image-size $(IMAGE_SIZE) $(IMPORT_OPTIONS) \
	--chunk-steps $(CHUNK_STEPS) --frame-stride-steps $(FRAME_STRIDE_STEPS)
# A training that SIGTERM stopped exits with 0 too, so its last line must say that every step is done.
FINISHED := grep ': \([0-9,]*\) of \1 steps'
MENDED := $(OUT)/corrections $(OUT)/new-demonstrations
CHANGED = $(MAKE) --file $(firstword $(MAKEFILE_LIST)) aloha DEMONSTRATIONS=10 DATA=$(OUT)/recoloured

# conda-forge has a torch without CUDA, which saves several GB.
ifeq ($(shell command -v micromamba),)
CREATE ?= python3.12 -m venv $(ENV)
else
CREATE ?= micromamba create --quiet --yes --prefix $(ENV) --channel conda-forge python=3.12 pip \
	pytorch-cpu=2.10 'torchvision=0.25=cpu*' 'numpy<2.3' 'setuptools<82'
endif

.PHONY: aloha aloha-act aloha-init metaworld metaworld-task metaworld-mend lerobot test-lerobot
.DELETE_ON_ERROR:

aloha metaworld-task: $(SCORED)/eval_info.json
	@grep --max-count 1 pc_success $<

metaworld: $(OUT)/policy/runtime.json
	$(BIN)/python -m hijp_rigs.metaworld.benchmark $(<D) --out $(OUT) --tasks $(TASK) --episodes $(EPISODES)

metaworld-mend: $(addsuffix /score.json,$(OUT) $(MENDED))
	@grep --only-matching '"successes.*"interval[^]]*]' $^

aloha-act: $(OUT)/$(ACT)/eval_info.json
	@grep --max-count 1 pc_success $<

aloha-init: $(OUT)/recoloured/unchanged/eval_info.json
	$(CHANGED) RECOLOURED=1 OUT=$(OUT)/recoloured/from-nothing
	$(CHANGED) RECOLOURED=1 OUT=$(OUT)/recoloured/init INIT=$(OUT)/model OLD=$(DATA)/data
	$(CHANGED) OUT=$(OUT)/recoloured/init SCORED=$(OUT)/recoloured/init/old-scene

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
	$(RECORD) --episodes $(DEMONSTRATIONS) $(if $(RECOLOURED),--recoloured)

$(DATA)/.imported: | $(DATA)/demonstrations
	$(IMPORT)
	touch $@

$(OUT)/.trained: $(DATA)/.imported
	$(BIN)/hijp train $(OLD) $(DATA)/data --out $(OUT)/model $(TRAIN_OPTIONS) $(if $(STEPS),--steps $(STEPS)) \
		$(if $(INIT),--init $(INIT)) | $(FINISHED)
	touch $@

$(OUT)/corrections/recorded: | $(OUT)/.trained
	$(BIN)/python -m hijp_rigs.metaworld.correct $(OUT)/model $(TASK) --out $@ --episodes $(CORRECTIONS)

$(OUT)/new-demonstrations/recorded: | $(OUT)/corrections/recorded
	$(RECORD) --as-many-steps-as $|

$(addsuffix /.imported,$(MENDED)): %/.imported: | %/recorded
	$(IMPORT)
	touch $@

$(addsuffix /.trained,$(MENDED)): %/.trained: %/.imported $(OUT)/.trained
	$(BIN)/hijp train $(DATA)/data $*/data --out $*/model --init $(OUT)/model $(MEND_OPTIONS) | $(FINISHED)
	touch $@

$(addsuffix /score.json,$(OUT) $(MENDED)): %/score.json: %/.trained
	$(BIN)/python -m hijp_rigs.score $*/model $(TASK) --episodes $(EPISODES) --goal-cache $(OUT)/goals > $@.unfinished
	mv $@.unfinished $@

$(OUT)/policy/runtime.json: $(OUT)/.trained
	$(BIN)/hijp export $(OUT)/model --out $(@D) --runtime --overwrite

$(SCORED)/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D) $(if $(DISTURB),--env.disturb=$(DISTURB))

$(OUT)/recoloured/unchanged/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D) --env.recoloured=true

$(OUT)/$(ACT)/training/checkpoints/last: $(OUT)/.trained
	rm -rf $(OUT)/$(ACT)/training
	$(BIN)/python -m hijp_rigs.act $(OUT)/model --output_dir=$(OUT)/$(ACT)/training \
		--dataset.repo_id=local/$(TASK) --dataset.root=$(DATA)/demonstrations $(ACT_OPTIONS)

$(OUT)/$(ACT)/eval_info.json: $(OUT)/$(ACT)/training/checkpoints/last
	$(EVAL) --policy.path=$</pretrained_model --output_dir=$(@D)
