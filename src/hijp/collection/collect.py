"""Simulating and rendering a dataset on every core."""

from dataclasses import replace
from pathlib import Path

from hijp.collection.workers import CHUNK_STEPS, Collection, make_episodes
from hijp.core.errors import HijpError, check_range
from hijp.core.hardware import usable_cores
from hijp.core.progress import log, progress
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.writer import DatasetWriter

MAX_EPISODES = 10_000_000
_SIZING_EPISODES = 32


def collect(
    task: str,
    out: str | Path,
    *,
    episodes: int | None = None,
    seed: int = 0,
    demos: str | Path | None = None,
    scripted_episodes: int = 0,
    image_size: int = 64,
    quality: str = "fast",
    compression: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Collect a dataset, or resume the same collection, and return it.

    Args:
        task: The task's name.
        out: The folder for the dataset.
        episodes: How many. The default depends on the task.
        seed: Decides every episode.
        demos: Human demonstrations to replay with noise (PushT: the Diffusion Policy zip or folder).
        scripted_episodes: Episodes of the task's own policy to add to the replays, for training only.
        image_size: Pixels a side.
        quality: `fast`, or `reference` to match the published frames.
        compression: `none`, `png`, the lossy `jpeg`, or `auto` for PNG above 128 px.
        workers: Processes to use, by default one a core. The data is the same for any number.
        overwrite: Replace an earlier dataset in `out`, once this one has finished.
    """
    collection = Collection(task, image_size, quality, None if demos is None else Path(demos), seed)
    simulation, source = collection.open()
    episodes = source.default_episodes if episodes is None else episodes
    workers = usable_cores() if workers is None else workers
    check_range("The number of episodes", episodes, 1, MAX_EPISODES)
    check_range("The number of workers", workers, 1, 1024)
    check_range("The number of scripted episodes", scripted_episodes, 0, MAX_EPISODES)
    origin = {**source.origin, "seed": seed, "episodes": episodes}
    if scripted_episodes:
        if demos is None:
            raise HijpError("--scripted-episodes adds to the replays of --demos. Without those, use --episodes.")
        collection, episodes = replace(collection, scripted_from=episodes), episodes + scripted_episodes
        origin["scripted_episodes"] = scripted_episodes
    with DatasetWriter(
        out,
        image_size=image_size,
        chunk_steps=CHUNK_STEPS,
        frame_stride_steps=CHUNK_STEPS,
        task=task,
        render_quality=quality,
        action_limit=simulation.action_limit,
        state_names=simulation.state_names,
        angle_names=simulation.angle_names,
        origin=origin,
        compression=compression,
        resume=True,
        overwrite=overwrite,
    ) as writer:
        first, written_bytes = len(writer), 0
        if first:
            log.info(f"{out} already holds {first:,} of its {episodes:,} episodes.")
        with progress(f"collecting {task}", episodes, first) as update:
            for episode in make_episodes(collection, range(first, episodes), workers):
                writer.add_episode(**episode)
                if len(writer) - first <= _SIZING_EPISODES:
                    written_bytes += writer.stored_bytes(episode["frames"])
                if len(writer) - first == _SIZING_EPISODES:
                    try:
                        writer.require_space(written_bytes * (episodes - len(writer)) // _SIZING_EPISODES)
                    except HijpError:
                        if not first:  # These few would only stand in the way of a smaller collection.
                            writer.clear()
                        raise
                update(len(writer))
    return open_dataset(out)
