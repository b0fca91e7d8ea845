"""The training loop: stages in order, with logs, validation and checkpoints."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from torch import Tensor

from hijp.core.errors import HijpError
from hijp.core.files import damaged
from hijp.core.progress import log, progress
from hijp.data.dataset import Dataset
from hijp.methods.base import Method, Stage
from hijp.methods.batches import LatentPairs, Windows
from hijp.model.facts import with_picture_errors
from hijp.model.store import save_model
from hijp.model.tensors import require_fit
from hijp.nets.device import sparing_a_core
from hijp.recipe.agent import Agent
from hijp.training.batches import Batches, episodes_used
from hijp.training.checkpoint import CHECKPOINT, Tally, load_checkpoint, save_checkpoint
from hijp.training.journal import Journal, announce_validation, describe_losses
from hijp.training.keeper import Keeper
from hijp.training.latent_cache import LATENT_CACHES, cache_latents
from hijp.training.stepper import Stepper
from hijp.training.stopping import Stopped
from hijp.training.team import Team
from hijp.training.transitions import TransitionBatches, TransitionSource
from hijp.training.validation import StageBatches, held_out_losses, judging, validate

_LOG_EVERY_STEPS = 20
_MIN_STEPS_BETWEEN_VALIDATIONS = 500
_VALIDATIONS = 8


@dataclass(frozen=True)
class Conduct:
    """How a run is carried out. A resumed run may change any of it."""

    team: Team
    should_stop: Callable[[], bool]
    checkpoint_seconds: float
    tensorboard: bool
    compiled: bool


class Run:
    """Trains `method` in `folder`, from its checkpoint if there is one. `about` is stored with the model."""

    def __init__(self, folder: Path, method: Method, dataset: Dataset, about: dict[str, Any], conduct: Conduct) -> None:
        self.folder, self.method, self.dataset, self.about, self.conduct = folder, method, dataset, about, conduct
        self.stages = method.stages()
        self.steps = sum(stage.steps for stage in self.stages)
        self._saved_optimiser: dict[str, Tensor] = {}
        self.tally = Tally()
        if (folder / CHECKPOINT).exists():
            self._saved_optimiser, self.tally = load_checkpoint(folder, method)
            if self.tally.steps_done > self.steps:
                raise damaged(folder / CHECKPOINT, "it counts more steps than the run has")
            log.info(f"Resuming {folder} at step {self.tally.steps_done:,} of {self.steps:,}.")
        self._sound_steps, self._journal = self.tally.steps_done, None
        if conduct.team.writes:
            self._journal = Journal(folder, self.tally.log_bytes, self.tally.steps_done, conduct.tensorboard)
        self._clocks = (time.monotonic(), time.process_time())

    def finish(self) -> None:
        """Take the remaining steps, or as many as there is time for."""
        earlier_steps = 0
        try:
            for stage in self.stages:
                if max(self.tally.steps_done, earlier_steps) < earlier_steps + stage.steps:
                    self._run_stage(stage, self.tally.steps_done - earlier_steps)
                earlier_steps += stage.steps
        except FloatingPointError:
            raise self._divergence() from None
        except Stopped:
            log.warning(f"Stopped early, and saved step {self.tally.steps_done:,}. Repeat the command to resume.")
        if self.conduct.team.writes:
            self.method.spec = with_picture_errors(self.method.eval(), self.dataset)
            self._save_model()
            for stage in self.stages if self.tally.steps_done == self.steps else ():
                if stage.is_on_latents:
                    self._cache_path(stage).unlink(missing_ok=True)

    def _run_stage(self, stage: Stage, first: int) -> None:
        tally, seed, conduct = self.tally, self.about["seed"], self.conduct
        bfloat16, is_fine_tuning = self.about["precision"] == "bfloat16", "init" in self.about
        stepper = Stepper(self.method, stage, seed, bfloat16, compiled=conduct.compiled, is_fine_tuning=is_fine_tuning)
        keeper = Keeper(stage.trained, stage.steps) if self.method.config.keep_best and stage.watched else None

        def live_state() -> dict[str, Tensor]:
            return stepper.optimiser.tensors() | (keeper.tensors() if keeper else {})

        if first:
            require_fit(self._saved_optimiser, live_state(), self.folder / CHECKPOINT)
            for name, tensor in live_state().items():
                tensor.copy_(self._saved_optimiser[name])
        self.method.eval()
        batches = self._open_batches(stage, first)
        stage.trained.train()
        if keeper and not first and is_fine_tuning:  # Training further must not end worse than it began.
            keeper.judge(_score(stage, held_out_losses(stage, batches), 0), 0)
        validate_every = max(_MIN_STEPS_BETWEEN_VALIDATIONS, -(-stage.steps // _VALIDATIONS))
        label, note = f"training {stage.name} (stage {self.stages.index(stage) + 1} of {len(self.stages)})", ""
        with progress(label, stage.steps, first) as update, sparing_a_core():
            for number, batch in enumerate(batches.for_steps(seed, range(first, stage.steps)), first):
                stepper.step(number, batch)
                tally.add(stage.name, steps_done=1, frames_encoded=stage.frames_a_step)
                done = number + 1
                last = (keeper is not None and self._keep_best(keeper, stage, batches, done)) or done == stage.steps
                validates = last or (keeper is None and done % validate_every == 0)
                if done % _LOG_EVERY_STEPS == 0 or validates:
                    means = stepper.mean_losses()
                    seconds = round(tally.seconds + time.monotonic() - self._clocks[0], 2)
                    self._record("train", stage, {"seconds": seconds, "losses": means})
                    note, self._sound_steps = describe_losses(means), tally.steps_done
                update(done, note)
                if last and stage.calibrate:
                    with judging(stage):
                        stage.calibrate(batches.for_calibration())
                if validates:
                    report = tally.validation[stage.name] = validate(stage, batches)
                    self._record("validation", stage, report)
                    announce_validation(tally.steps_done, report, tally.steps_done == self.steps)
                is_due = time.monotonic() - self._clocks[0] > conduct.checkpoint_seconds
                stop, is_due = conduct.team.agree(conduct.should_stop(), is_due)
                if last or stop or is_due:
                    self._save(stepper, {} if last else live_state())
                if stop and tally.steps_done < self.steps:
                    raise Stopped
                if last:
                    return

    def _keep_best(self, keeper: Keeper, stage: Stage, batches: StageBatches, done: int) -> bool:
        """Whether the stage is over, in which case its best weights are in place and the other steps count as done."""
        keeper.follow(done)
        if done % keeper.check_every and done < stage.steps:
            return False
        with keeper.averaged() if done < stage.steps else nullcontext():
            losses = held_out_losses(stage, batches)
            keeper.judge(_score(stage, losses, done), done)
        if done < stage.steps and not self.conduct.team.agree(keeper.has_stalled)[0]:
            self._record("validation", stage, {"losses": losses})
            return False
        if (best := keeper.restore_best()) < done:
            log.info(f"The {stage.name} stage did best on validation at its step {best:,} of {done:,}. Keeping that.")
        self.tally.add(stage.name, steps_done=stage.steps - done, steps_skipped=stage.steps - done)
        return True

    def _open_batches(self, stage: Stage, first: int) -> StageBatches:
        if stage.batches is Windows:
            return Batches(stage, self.method, self.dataset)
        if stage.batches is not LatentPairs:
            return TransitionBatches(stage, self._transitions)
        frames = int(self.dataset.frame_starts[episodes_used(stage, self.dataset)])
        path = self._cache_path(stage)
        cached = cache_latents(self.method, self.dataset, frames, path, self.conduct.team, self.conduct.should_stop)
        if not first:
            self.tally.add(stage.name, frames_encoded=frames)
        return Batches(stage, self.method, self.dataset, cached)

    @cached_property
    def _transitions(self) -> TransitionSource:
        bfloat16 = self.about["precision"] == "bfloat16"

        def should_stop() -> bool:
            return self.conduct.team.agree(self.conduct.should_stop())[0]

        return TransitionSource(cast(Agent, self.method), self.dataset, self.about["seed"], bfloat16, should_stop)

    def _cache_path(self, stage: Stage) -> Path:
        return self.folder / LATENT_CACHES.replace("*", stage.name)

    def _record(self, kind: str, stage: Stage, values: dict[str, Any]) -> None:
        if self._journal:
            self._journal.record(kind, stage.name, self.tally.steps_done, values)

    def _save(self, stepper: Stepper, state: dict[str, Tensor]) -> None:
        # A step's loss vouches only for the weights before it, so check the new ones before they replace good ones.
        if not stepper.is_sound():
            raise FloatingPointError
        self._sound_steps = self.tally.steps_done
        before, self._clocks = self._clocks, (time.monotonic(), time.process_time())
        seconds, processor_seconds = (now - then for now, then in zip(self._clocks, before, strict=True))
        self.tally.add(stepper.stage.name, seconds=seconds, processor_seconds=processor_seconds)
        if self._journal:
            self.tally.log_bytes = self._journal.size_bytes
            save_checkpoint(self.folder, self.method, state, self.tally)
            self._save_model()

    def _save_model(self) -> None:
        tally = {name: value for name, value in asdict(self.tally).items() if name != "log_bytes"}
        save_model(self.folder, self.method, {**self.about, "steps": self.steps, **tally})

    def _divergence(self) -> HijpError:
        kept = "The last good checkpoint is intact." if (self.folder / CHECKPOINT).exists() else "Nothing was saved."
        return HijpError(
            f"The loss became NaN or infinite after step {self._sound_steps:,}. {kept} "
            "Train again with a lower learning_rate, into another folder or with --overwrite."
        )


def _score(stage: Stage, losses: dict[str, float], done: int) -> float:
    """Lower is better. A stage that names no losses watches all. Where it has none of those, later is better."""
    watched = [stage.weights[name] * losses[name] for name in stage.watched or losses if name in losses]
    return sum(watched) if watched else -done
