"""Finding cameras that freeze, and episodes that start with a long wait."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hijp.data.dataset import Dataset, Episode
from hijp.data.numbering import spread

_VIEWED_EPISODES, _VIEWED_FRAMES, _VIEWED_PX = 64, 16, 128
_CODEC_LEVELS, _SENSOR_LEVELS = 3, 40
"""How much a pixel may vary in a repeated frame of a video, and in a still scene."""
_IDLE_DEVIATIONS = 0.1


def stillness_warnings(dataset: Dataset, deviation: np.ndarray) -> Iterator[str]:
    """From evenly spaced episodes. `deviation` is that of each action dimension."""
    metadata, viewed = dataset.metadata, spread(len(dataset), _VIEWED_EPISODES)
    frozen, idle = defaultdict[str, list[int]](list), {}
    is_log, skip = metadata.task is None, -(-max(metadata.picture_shape) // _VIEWED_PX)
    for number in viewed:
        episode, name = dataset.episode(number), int(dataset.source_numbers[number])
        if len(rows := np.array(spread(len(episode.frame_steps), _VIEWED_FRAMES), int)) < 2:
            continue
        mapped = Dataset(dataset.folder, metadata).frames  # Anew, or each sample's pages would stay resident.
        frames, steps = mapped[dataset.frame_starts[number] + rows], episode.frame_steps[rows]
        views = frames.reshape(len(rows), -1, *metadata.picture_shape, 3)[:, :, ::skip, ::skip].astype(np.int16)
        for camera, view in zip(metadata.cameras or [""], views.swapaxes(0, 1), strict=True):
            if (view == view[0]).all() or (is_log and _freezes(episode, view, steps, deviation)):
                frozen[camera].append(name)
        waited = _idle_steps(episode, views, steps, deviation) if is_log else 0
        if waited >= np.clip(len(episode.actions) / 4, 2 * metadata.chunk_steps, 10 * metadata.chunk_steps):
            idle[name] = waited
    for camera, names in frozen.items():
        yield (
            f"The picture{camera and f' of {camera}'} does not change for a third or more of {len(names)} of "
            f"{len(viewed)} episodes sampled, such as episode {names[0]}. The camera may have frozen: look at the "
            "frames with `hijp inspect --sheet`."
        )
    if idle:
        longest = max(idle, key=idle.__getitem__)
        yield (
            f"The robot is idle at the start of {len(idle)} of {len(viewed)} episodes sampled, for {idle[longest]:,} "
            f"steps in episode {longest}. A model may learn to wait there too. Leave those steps out, as an "
            "import does by default."
        )


def _freezes(episode: Episode, view: np.ndarray, steps: np.ndarray, deviation: np.ndarray) -> bool:
    """Whether the picture stays the same for a third of the episode, during which the actions vary."""
    span = max((len(view) - 1) // 3, 2)
    return any(
        np.abs(view[first : first + span + 1] - view[first]).max() <= _CODEC_LEVELS
        and (np.ptp(episode.actions[steps[first] : steps[first + span]], axis=0) > deviation / 2).any()
        for first in range(len(view) - span)
    )


def _idle_steps(episode: Episode, views: np.ndarray, steps: np.ndarray, deviation: np.ndarray) -> int:
    """For how long the actions keep their first value. A steady velocity does so too, but it changes the picture."""
    margin = _IDLE_DEVIATIONS * np.maximum(deviation, np.median(deviation))
    held = int(np.argmax(np.append((np.abs(episode.actions - episode.actions[0]) > margin).any(axis=1), True)))
    if episode.positions is not None or (np.abs(episode.actions[0]) <= margin).all():
        return held
    return held if np.abs(views[steps < held] - views[0]).max(initial=0) <= _SENSOR_LEVELS else 0
