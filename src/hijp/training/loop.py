"""The training loop: stages in order, with logs, validation and checkpoints."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from hijp.core.errors import HijpError
from hijp.core.progress import log, progress
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowSampler
from hijp.methods.base import LatentPairs, Method, Stage, Windows
from hijp.methods.store import save_model
from hijp.training.batches import LATENT_CACHE, open_batches
from hijp.training.checkpoint import CHECKPOINT, Tally, load_checkpoint, save_checkpoint
from hijp.training.journal import Journal, announce_validation, describe_losses
from hijp.training.stepper import Stepper
from hijp.training.validation import validate

_LOG_EVERY_STEPS = 20
_MIN_STEPS_BETWEEN_VALIDATIONS = 500
_VALIDATIONS = 8


class Run:
    """Trains `method` in `folder`, from its checkpoint if there is one. `about` is stored with the model."""

    def __init__(
        self,
        folder: Path,
        method: Method,
        dataset: Dataset,
        about: dict[str, Any],
        *,
        tensorboard: bool,
        checkpoint_seconds: float,
    ) -> None:
        self.folder, self.method, self.dataset, self.about = folder, method, dataset, about
        self.stages = method.stages()
        self.steps = sum(stage.steps for stage in self.stages)
        self._checkpoint_seconds = checkpoint_seconds
        self._train = WindowSampler(dataset, dataset.splits.train, method.spec.actions)
        self._held_out = WindowSampler(dataset, dataset.splits.validation, method.spec.actions)
        self._saved_optimiser: dict[str, Tensor] = {}
        self.tally = Tally()
        if (folder / CHECKPOINT).exists():
            self._saved_optimiser, self.tally = load_checkpoint(folder, method)
            log.info(f"Resuming {folder} at step {self.tally.steps_done:,} of {self.steps:,}.")
        self._journal = Journal(folder, self.tally.log_bytes, self.tally.steps_done, tensorboard)
        self._clocks = (time.monotonic(), time.process_time())

    def finish(self) -> None:
        """Take the remaining steps."""
        earlier_steps = 0
        for stage in self.stages:
            if self.tally.steps_done < earlier_steps + stage.steps:
                self._run_stage(stage, self.tally.steps_done - earlier_steps)
            earlier_steps += stage.steps
        self._save_model()
        (self.folder / LATENT_CACHE).unlink(missing_ok=True)

    def _run_stage(self, stage: Stage, first: int) -> None:
        tally, seed = self.tally, self.about["seed"]
        stepper = Stepper(self.method, stage, seed, self.about["precision"] == "bfloat16")
        if first:
            for name, tensor in stepper.optimiser.tensors().items():
                tensor.copy_(self._saved_optimiser[name])
        batches = open_batches(stage, self.method, self.dataset, self.folder)
        if stage.batches is not Windows and not first:
            tally.frames_encoded += len(self.dataset.frames)
        validate_every = max(_MIN_STEPS_BETWEEN_VALIDATIONS, -(-stage.steps // _VALIDATIONS))
        recent: list[dict[str, float]] = []
        with progress(f"training ({stage.name})", stage.steps, first) as update:
            for number in range(first, stage.steps):
                batch = batches(self._train, stream(seed, stage.name, "batch", number))
                try:
                    recent.append(stepper.step(number, batch))
                except FloatingPointError:
                    raise self._divergence() from None
                tally.steps_done += 1
                tally.frames_encoded += batch.frames.shape[:2].numel() if isinstance(batch, Windows) else 0
                done, last = number + 1, number + 1 == stage.steps
                if done % _LOG_EVERY_STEPS == 0 or last:
                    means = {name: sum(each[name] for each in recent) / len(recent) for name in recent[0]}
                    seconds = round(tally.seconds + time.monotonic() - self._clocks[0], 2)
                    self._journal.record("train", stage.name, tally.steps_done, {"seconds": seconds, "losses": means})
                    update(done, describe_losses(means))
                    recent.clear()
                if done % validate_every == 0 or last:
                    report = validate(self.method, stage, batches, self._train, self._held_out)
                    tally.validation[stage.name] = report
                    self._journal.record("validation", stage.name, tally.steps_done, report)
                    announce_validation(tally.steps_done, report, tally.steps_done == self.steps)
                if last or time.monotonic() - self._clocks[0] > self._checkpoint_seconds:
                    self._save(stepper, batch)

    def _save(self, stepper: Stepper, batch: Windows | LatentPairs) -> None:
        # A step's loss vouches only for the weights before it, so check the new ones before they replace good ones.
        if not stepper.is_sound(batch):
            raise self._divergence()
        before, self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self.tally.seconds += self._clocks[0] - before[0]
        self.tally.processor_seconds += self._clocks[1] - before[1]
        self.tally.log_bytes = self._journal.size_bytes
        save_checkpoint(self.folder, self.method, stepper.optimiser.tensors(), self.tally)
        self._save_model()

    def _save_model(self) -> None:
        tally = {name: value for name, value in asdict(self.tally).items() if name != "log_bytes"}
        save_model(self.folder, self.method, {**self.about, "steps": self.steps, **tally})

    def _divergence(self) -> HijpError:
        kept = "The last good checkpoint is intact." if (self.folder / CHECKPOINT).exists() else "Nothing was saved."
        return HijpError(
            f"The loss became NaN or infinite after step {self.tally.steps_done:,}. {kept} "
            "Train again with a lower learning_rate, into another folder or with --overwrite."
        )
