# LeRobot's environment, and ALOHA from demonstrations to a score. The root's Makefile runs this.
TASK ?= transfer-cube
DEMONSTRATIONS ?= 50
EPISODES ?= 100
OUT ?= runs/aloha/$(TASK)
ENV ?= $(CURDIR)/.venv-lerobot
BIN := $(ENV)/bin
CAMERAS := observation.images.top,observation.images.left_wrist,observation.images.right_wrist
CHUNK_STEPS := 20
# Both policies plan only at multiples of this, so the pictures in between would be wasted.
EVAL = $(BIN)/lerobot-eval --env.type=aloha_lite --env.task=$(TASK) --env.draw_every=$(CHUNK_STEPS) \
	--eval.n_episodes=$(EPISODES) --eval.batch_size=10 --eval.use_async_envs=false

# conda-forge has a torch without CUDA, which saves several GB.
ifeq ($(shell command -v micromamba),)
CREATE ?= python3.12 -m venv $(ENV)
else
CREATE ?= micromamba create --quiet --yes --prefix $(ENV) --channel conda-forge python=3.12 pip \
	pytorch-cpu=2.10 'torchvision=0.25=cpu*' 'numpy<2.3' 'setuptools<82'
endif

.PHONY: aloha lerobot test-lerobot

aloha: $(OUT)/$(if $(DISTURB),$(DISTURB)/)eval_info.json
	@grep --max-count 1 pc_success $<

lerobot: $(ENV)/installed

test-lerobot: $(ENV)/installed
	$(BIN)/python -m pip install --quiet pytest hypothesis
	$(BIN)/pytest tests/integrations/test_lerobot_aloha.py

$(ENV)/created:
	$(CREATE)
	touch $@

$(ENV)/installed: pyproject.toml integrations/lerobot/pyproject.toml integrations/lerobot/aloha/pyproject.toml \
		src/hijp/runtime/hijp_runtime.py | $(ENV)/created
	$(BIN)/python -m pip install --quiet --editable '.[import,onnx]' \
		--editable integrations/lerobot --editable integrations/lerobot/aloha
	touch $@

$(OUT)/demonstrations: | $(ENV)/installed
	$(BIN)/python -m lerobot_env_aloha_lite.record $(TASK) --out $@ --episodes $(DEMONSTRATIONS)

$(OUT)/.imported: | $(OUT)/demonstrations
	$(BIN)/hijp import $(OUT)/demonstrations --out $(OUT)/data --camera $(CAMERAS) --image-size 48x64 \
		--input-key observation.state --chunk-steps $(CHUNK_STEPS) --frame-stride-steps 2
	touch $@

$(OUT)/.trained: $(OUT)/.imported
	$(BIN)/hijp train $(OUT)/data --out $(OUT)/model --preset demonstrations $(if $(STEPS),--steps $(STEPS))
	touch $@

$(OUT)/policy/runtime.json: $(OUT)/.trained
	$(BIN)/hijp export $(OUT)/model --out $(@D) --runtime --overwrite

$(OUT)/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D)

$(OUT)/%/eval_info.json: $(OUT)/policy/runtime.json
	$(EVAL) --policy.path=$(<D) --output_dir=$(@D) --env.disturb=$*
