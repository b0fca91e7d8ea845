"""Whether the cameras show what moves."""

from typing import Any

import numpy as np

from hijp.evaluation.joints import Joints
from hijp.evaluation.log_floors import FloorData, look_up, picture_features, ridge, standardised
from hijp.evaluation.recordings import Viewer, Windows

_TRAINING_FRAMES = 1500
_UNCHANGED_SHARE = 0.15


def visibility(viewer: Viewer, windows: Windows, floor_data: FloorData | None, joints: Joints) -> dict[str, Any] | None:
    """How well pictures give each moving joint, and the share of moves that they miss. None with no known position."""
    moves = joints.moves & ~joints.speeds
    if windows.dataset.joint_positions is None or not moves.any():
        return None
    later = windows.later(viewer.chunk_steps)
    motions = (np.abs(later.robot(joints.speeds) - windows.robot(joints.speeds)) / joints.spans)[:, moves].max(1)
    is_moving = motions > np.quantile(motions, 0.9) / 4
    changes = np.abs(later.thumbnails() - windows.thumbnails()).max(1)[is_moving]
    unseen = float(np.mean(changes <= _UNCHANGED_SHARE * np.quantile(changes, 0.9))) if len(changes) else 0.0

    train = floor_data and Windows.spanning(floor_data.dataset, floor_data.train, 0, _TRAINING_FRAMES, 0)
    if not train or train.dataset.joint_positions is None:
        return {"unseen_share": unseen, "r2": {}}
    fitted, true = (rows.robot(joints.speeds)[:, moves] for rows in (train, windows))
    clean = [Viewer(viewer.model, rows.dataset, viewer.planner, viewer.seed) for rows in (train, windows)]
    latents = standardised([reader.latents(rows) for reader, rows in zip(clean, (train, windows), strict=True)])
    # The best of several readers counts, so that a weak encoder is not blamed on the camera.
    errors = [
        np.square(guess - true).mean(0)
        for known, seen in (latents, picture_features([train, windows]))
        for learner in (ridge, look_up)
        for guess in learner(known, fitted)(seen)
    ]
    scores = 1 - np.min(errors, 0) / np.maximum(np.maximum(fitted.var(0), true.var(0)), 1e-12)
    return {
        "unseen_share": unseen,
        "r2": dict(zip(np.array(joints.names)[moves].tolist(), scores.tolist(), strict=True)),
    }
