"""Converting logged states and actions to a built-in task's."""

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.keys import Selection, listed, usual_states
from hijp.importing.source import Source
from hijp.tasks.base import Task

_REPLAYED_STEPS = 32
_LARGEST_RELATIVE_ACTION = 10.0


class Convention:
    """States and actions that are logged as the task has them."""

    omitted_states = 0
    """How many of the task's last state dimensions a log may lack."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.state_widths = sorted({len(task.state_names) - self.omitted_states, len(task.state_names)})

    def choose_states(self, source: Source, actions: Selection, states: Selection | None) -> Selection:
        """Check the sizes, and find the states if none are named."""
        if actions.width != self.task.action_size:
            raise HijpError(
                f"The task {self.task.name} has {self.task.action_size} action dimensions, but {actions.text} has "
                f"{actions.width}. Check --task, or leave it out."
            )
        for candidate in [states] if states else usual_states(source):
            if candidate.width in self.state_widths:
                return candidate
        found = f"{states.text} has {states.width}" if states else "no usual column has that many"
        raise HijpError(
            f"The task {self.task.name} needs states of {' or '.join(map(str, self.state_widths))} dimensions, and "
            f"{found}. Leave out --task, or pass --state-key some of these, joined by commas: "
            f"{listed(source, ('numbers',))}."
        )

    def convert(self, source: Source, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The task's states (T + 1, S) and actions (T, A)."""
        return states, actions

    def check_replay(self, source: Source, states: np.ndarray, actions: np.ndarray) -> None:
        """Warn if the simulator does not reach a converted episode's next states by its actions."""
        change = np.diff(states, axis=0)
        if not len(moving := np.flatnonzero(change.any(axis=1))):
            return
        steps = moving[:: -(-len(moving) // _REPLAYED_STEPS)]
        simulator = self.task.simulator(len(steps))
        simulator.restore(states[steps])
        scale = np.abs(change).mean(axis=0) + 1e-3 * np.abs(change).mean()
        missed, moved = (
            np.abs((states[steps + 1] - guess) / scale).sum(axis=1)
            for guess in (simulator.step(actions[steps]), states[steps])
        )
        if (share := np.median(missed / moved)) >= 0.25:
            source.note(
                f"The {self.task.name} simulator does not reproduce this data: it misses the next state by {share:.0%} "
                "of a step, so scores in it will mean little. Check --task, --state-key and --action-key."
            )


class PushTConvention(Convention):
    """Diffusion Policy and gym-pusht log targets in the arena as actions, and may omit the pusher's velocity."""

    omitted_states = 2

    def convert(self, source: Source, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from hijp.tasks.pusht.geometry import ACTION_SCALE_PX  # No other task needs pymunk.
        from hijp.tasks.pusht.simulator import World

        if np.median(np.abs(actions).max(axis=1)) > _LARGEST_RELATIVE_ACTION:
            actions = ((actions - states[:-1, :2]) / ACTION_SCALE_PX).astype(np.float32)
            source.note("The actions were targets in the arena, and are converted to pusht's relative ones.")
        if states.shape[1] == 5:
            world = World([*states[0], 0, 0])  # Nothing that the pusher hits alters its velocity, so this is exact.
            velocities = [(0.0, 0.0), *(world.step(*action)[5:] for action in actions.tolist())]
            states = np.hstack([states, velocities])
            source.note("The pusher's velocity was not logged, and is worked out from the actions, starting at rest.")
        return np.column_stack([states[:, :4], states[:, 4] % (2 * np.pi), states[:, 5:]]), actions


def convention_for(task: Task) -> Convention:
    return {"pusht": PushTConvention}.get(task.name, Convention)(task)
