"""How far each joint of a log really moves, which sets its weight in the error and its own limits."""

from dataclasses import dataclass

import numpy as np

from hijp.data.dataset import Dataset
from hijp.data.numbering import spread

_MEASURED_EPISODES = 500
_PARKED_SHARE, _NOISE_SHARE = 0.2, 0.1
_STILL_SHARE = 0.02


@dataclass(frozen=True)
class Joints:
    """Arrays are (A,), in each joint's own units."""

    names: list[str]
    speeds: np.ndarray
    """Whether the action is a speed, and not a position."""
    travel: np.ndarray
    """The range that the joint covers within an episode, at the 90th percentile of episodes."""
    spans: np.ndarray
    """Its travel, or for a parked joint that of the next larger one that moves, which probably has its units."""
    step_limits: np.ndarray
    """How far the log's ordinary actions lie from the robot."""
    start_limits: np.ndarray
    """The same for an episode's first action."""

    @property
    def moves(self) -> np.ndarray:
        return self.travel == self.spans

    @property
    def rest_limits(self) -> np.ndarray:
        return _STILL_SHARE * self.spans

    @property
    def error_scale(self) -> np.ndarray:
        """Errors over this have as their mean a share of the travel, in which a parked joint counts as it moves."""
        weights = np.maximum(self.travel / self.spans, 1e-6)
        return self.spans * weights.mean() / weights


def measure_joints(dataset: Dataset, episodes: np.ndarray, speeds: np.ndarray) -> Joints:
    """Joints may differ in their units, so a small travel alone does not make one parked.

    It must also be small beside the joint's distance from zero, or beside the gaps between the actions and the robot.
    """
    numbers, positions = episodes[spread(len(episodes), _MEASURED_EPISODES)], dataset.joint_positions
    ranges, sizes, steps, gaps, first_gaps = [], [], [], [], []
    for action_span, state_span in zip(*dataset.expert_spans(numbers), strict=True):
        actions = dataset.actions[slice(*action_span)].astype(np.float64)
        at_rest = np.where(speeds, 0, actions[:1])
        robot = before = np.concatenate([at_rest, actions[:-1]])
        if positions is not None:
            robot = np.where(speeds, before, positions[slice(*state_span)][:-1])
        ranges.append(np.ptp(np.concatenate([at_rest, actions]), axis=0))
        sizes.append(np.abs(actions).max(0))
        steps.append(np.abs(actions - before))
        gaps.append(np.abs(actions - robot))
        first_gaps.append(gaps[-1][0])

    travel, size = np.quantile([ranges, sizes], 0.9, axis=1)
    noise = np.median([gap.mean(0) for gap in gaps], 0)
    is_slight = (travel <= _PARKED_SHARE * size) | (noise > _NOISE_SHARE * travel)
    is_parked = is_slight & (travel < _PARKED_SHARE * travel.max())
    spans = travel.copy() if travel.any() else np.ones_like(travel)
    for joint in np.flatnonzero(is_parked):
        spans[joint] = travel[~is_parked & (travel[joint] < _PARKED_SHARE * travel)].min()

    step, gap, first_gap = (np.quantile(np.vstack(rows), 0.99, axis=0) for rows in (steps, gaps, first_gaps))
    # A recording may itself begin with a jump to the operator's pose, which is no licence for the model's.
    start = np.where(speeds, first_gap, np.minimum(first_gap, gap)) + step
    names = dataset.metadata.action_names or [f"a[{joint}]" for joint in range(len(travel))]
    return Joints(names, speeds, travel, spans, *np.maximum([gap, start], _STILL_SHARE * spans))
