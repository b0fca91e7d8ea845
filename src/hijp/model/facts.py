"""What a controller and its guard must know of a model, as the JSON that an export stores."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from hijp.core.specs import ActionSpace, DataSpec
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread
from hijp.encoders.augmentation import augmented, camera_moves
from hijp.encoders.keypoints import as_pixels
from hijp.methods.base import Method
from hijp.nets.chance import Chance
from hijp.runtime.hijp_runtime import completed

_JUDGED_FRAMES, _FRAMES_AT_ONCE, _ERROR_QUANTILE = 256, 32, 0.99
_DISTURBED_ERROR_QUANTILE = 0.9


def stream_facts(method: Method) -> dict[str, Any]:
    """What `Streams` needs."""
    spec, stored = method.spec, asdict(method.spec)
    readings = [asdict(reading) for reading in spec.readings]
    facts = {name: stored[name] for name in ("cameras", "past_steps", "rate_hz", "logged_position", "wraps", "crops")}
    facts |= {
        "picture_shape": spec.picture_shape,
        "position": readings.pop(0) if spec.actions.relative else None,
        "inputs": readings,
        "actions": _action_facts(spec.actions, spec.task is not None),
        "chunk_steps": spec.actions.chunk_steps,
        "judges_frames": method.encoder.judges_frames,
        "takes_fewer_cameras": method.encoder.takes_fewer_cameras,
        "pictures_readings": method.pictured_readings > 0,
    }
    facts = completed(facts)
    # A simulator's own test says when its goal is met, and `reached` may come before that, so its planner goes on.
    return facts | {"rests_at_goal": spec.task is None and None not in facts["actions"]["speeds"]}


def _action_facts(space: ActionSpace, is_simulated: bool) -> dict[str, Any]:
    bounds = space.relative or space
    facts: dict[str, Any] = {"names": space.names, "low": bounds.low, "high": bounds.high}
    if space.step_limit:
        facts |= {name: getattr(space, name) for name in ("step_limit", "lead_limit", "rest_low", "rest_high")}
        return facts | {"speeds": [not held for held in space.held_at_rest]}
    # Versions 1 and 2 measured no limits, so they are estimated from the spread of the log's steps and offsets.
    spans = np.subtract(bounds.high, bounds.low)
    if usual := space.step_scale or (space.relative and space.scale):
        is_switch = [len(values) > 1 for values in space.levels] or False
        facts["step_limit"] = np.where(is_switch, spans, np.minimum(np.multiply(3, usual), spans)).tolist()
    if space.relative:
        facts["lead_limit"] = np.abs([space.low, space.high]).max(0).tolist()
    return facts | {"held_at_rest": space.held_at_rest or [False] * space.size * is_simulated}


@torch.no_grad()
def with_picture_errors(method: Method, dataset: Dataset) -> DataSpec:
    """The method's spec, with how far its encoder's estimate of each reading may be off on held-out frames.

    They are also seen in other light and from a bumped camera, which must not look like a fault of the readings.
    """
    spec, index, splits = method.spec, dataset.index, dataset.splits
    episodes = splits.validation if index["frames"][splits.validation].any() else splits.train
    if not method.pictured_readings:
        return spec
    ends = np.cumsum(index["frames"][episodes], dtype=np.int64)
    picks = np.array(spread(int(ends[-1]), _JUDGED_FRAMES))
    owners = np.searchsorted(ends, picks, side="right")
    episodes, frames = episodes[owners], picks - (ends - index["frames"][episodes])[owners]
    steps = index["first_frame_step"][episodes] + frames * dataset.metadata.frame_stride_steps
    columns = [own for own in (dataset.positions, dataset.inputs) if own is not None]
    readings = np.hstack([own[dataset.state_starts[episodes] + steps] for own in columns])
    batches = np.array_split(dataset.frame_starts[episodes] + frames, -(-len(frames) // _FRAMES_AT_ONCE))
    mean, scale = np.hstack([(reading.mean, reading.scale) for reading in spec.readings])
    chance, clean, disturbed = Chance(0, method.device), [], []
    for rows in batches:
        pictures = torch.from_numpy(dataset.frames.take(rows, 0)).to(method.device)
        pixels = as_pixels(pictures, spec.camera_count)
        pixels = augmented(pixels, camera_moves(chance, len(pixels)), chance)
        clean.append(method.encoder(pictures))
        disturbed.append(method.encoder((255 * pixels).permute(0, 2, 3, 1).reshape(pictures.shape).byte()))
    errors = np.zeros(spec.reading_size)
    for latents, level in ((clean, _ERROR_QUANTILE), (disturbed, _DISTURBED_ERROR_QUANTILE)):
        pictured = torch.cat(latents)[:, -spec.reading_size :].cpu().numpy() * scale + mean
        errors = np.maximum(errors, np.quantile(np.abs(pictured - readings), level, axis=0, method="lower"))
    parts = np.split(errors, np.cumsum([len(reading.mean) for reading in spec.readings])[:-1])
    measured = [replace(reading, picture_error=own.tolist()) for reading, own in zip(spec.readings, parts, strict=True)]
    return replace(spec, position=measured.pop(0) if spec.position else None, inputs=measured)
