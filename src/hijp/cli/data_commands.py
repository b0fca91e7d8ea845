"""The commands that bring data in. Their signatures are the flags, and their docstrings the help."""

from pathlib import Path

import hijp


def import_dataset(
    source: str,
    /,
    *,
    out: Path,
    task: str | None = None,
    image_size: int = 64,
    episodes: str | None = None,
    camera: str | None = None,
    action_key: str | None = None,
    state_key: str | None = None,
    position_key: str | None = None,
    group_key: str | None = None,
    group_size: int | None = None,
    chunk_steps: int | None = None,
    frame_stride_steps: int = 1,
    rerender: bool = False,
    quality: str = "fast",
    compression: str = "auto",
    skip_faulty: bool = False,
    overwrite: bool = False,
) -> None:
    """Make a dataset from logs in another format. Repeat the command to resume.

    Args:
        source: stable-worldmodel HDF5 or Lance, LeRobot (a folder or a Hub id), Diffusion Policy zarr, Minari,
            OGBench npz or robomimic HDF5.
        out: The folder for the dataset.
        task: The task whose logs these are, so that its simulator can score a model.
        image_size: Frames are squashed to this many pixels a side.
        episodes: The source's numbers of the episodes to take, such as 1,2,10-19. By default all.
        camera: The column of pictures, where there are several.
        action_key: The column of actions. This and the next two may join columns or take part of one, as in
            qpos,qvel or state[0:2].
        state_key: The column of states.
        position_key: The robot's own position, for actions that are absolute positions.
        group_key: Episodes whose first rows agree in this column are siblings, and share a split.
        group_size: Each run of this many episodes are siblings.
        chunk_steps: Steps in an action chunk. By default half a second's, or 5 for a task or an unknown frame rate.
        frame_stride_steps: Keep a frame every this many steps. It must divide the chunk.
        rerender: Draw the frames from the task's states, in place of the source's.
        quality: For --rerender: fast, or reference to match the published frames.
        compression: none, png, the lossy jpeg, or auto for PNG above 128 px.
        skip_faulty: Leave out episodes with NaNs or mismatched lengths, with a warning, instead of stopping.
        overwrite: Discard an earlier dataset in the folder.
    """
    dataset = hijp.import_dataset(**locals())
    print(f"{out}: {len(dataset):,} episodes, {len(dataset.actions):,} steps, {len(dataset.frames):,} frames")
