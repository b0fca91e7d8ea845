"""Naming the values of an array of commands, by the joints that follow them."""

import numpy as np

from hijp.importing.ros import timing
from hijp.importing.ros.recording import Recording, Stream

_CLOSER = 3
"""How many times nearer a joint must stay to a command than any other joint does."""
_SAMPLES, _SMALL_GAP = 1000, 0.01


def followers(commands: Stream, recording: Recording, topic: str) -> list[str | None]:
    """For each value, the joint of `topic` whose position plainly follows it, if one does."""
    times_ns, gaps = commands.times.arrivals_ns[:: 1 + len(commands) // _SAMPLES], {}
    targets = commands.values_of(commands.joints)[:: 1 + len(commands) // _SAMPLES]
    for stream in recording.streams(topic, "position"):
        positions = stream.values_of(stream.joints)[timing.latest(stream.times.arrivals_ns, times_ns).clip(0)]
        for joint, position in zip(stream.joints, positions.T, strict=True):
            if isinstance(joint, str) and np.isfinite(position).all():
                gaps[joint] = np.abs(targets - position[:, None]).mean(axis=0)
    if len(gaps) < 2:
        return [None] * len(commands.joints)
    table = np.array(list(gaps.values()))  # (joints, values)
    best, second = np.sort(table, axis=0)[:2]
    constant_gaps = np.abs(targets - np.median(targets, axis=0)).mean(axis=0)  # Those of a joint that never moves.
    is_plain = (_CLOSER * best < second) & (best < np.maximum(constant_gaps / 2, _SMALL_GAP))
    nearest = [list(gaps)[row] for row in table.argmin(axis=0)]
    found = [joint if plain else None for joint, plain in zip(nearest, is_plain, strict=True)]
    found = [joint if found.count(joint) == 1 else None for joint in found]
    if len(gaps) == len(found) and found.count(None) == 1:  # As a gripper in other units is, it is the one left over.
        found[found.index(None)] = next(joint for joint in gaps if joint not in found)
    return found
