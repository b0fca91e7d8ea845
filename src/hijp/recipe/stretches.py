"""What the object states of a timeline's frames show: when the objects move, and when only the robot does."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.encoders.objects import IN_PLACE, MOVED, gap
from hijp.methods.batches import Moves
from hijp.nets.chance import Chance
from hijp.recipe.timeline import Timeline

_IDLE_CHUNKS, _RESTING_CHUNKS, _LONGEST_MOVE_CHUNKS, _MOVES_TO_A_GOAL = 8, 2, 24, 3
_UNRELATED_SHARE = 0.5


@dataclass(frozen=True)
class Stretches:
    """Frames go by their numbers in the timeline."""

    objects: Tensor  # (F, T)
    idle: Tensor  # (N, 2): the last and the first frame of each stretch in which the objects rest
    next_rest: Tensor  # (F,), the frame at which they next rest somewhere else, or where the search gave up

    @classmethod
    def of(cls, timeline: Timeline, objects: Tensor) -> "Stretches":
        frames, chunk = torch.arange(len(objects), device=objects.device), timeline.frames_a_chunk

        def later(chunks: int) -> tuple[Tensor, Tensor]:
            """The frames so many chunks on, within the episode, and how far the objects have gone by then."""
            others = (frames + chunks * chunk).minimum(timeline.last)
            return others, gap(objects, objects[others])[:, 0]

        is_idle, idle = torch.ones_like(frames, dtype=torch.bool), []
        for chunks in range(1, _IDLE_CHUNKS + 1):
            others, gaps = later(chunks)
            is_idle = is_idle & (others == frames + chunks * chunk) & (gaps < IN_PLACE)
            idle.append(torch.stack([others, frames], 1)[is_idle])
        rests = torch.stack([later(chunks + 1)[1] for chunks in range(_RESTING_CHUNKS)]).amax(0) < IN_PLACE
        next_rest = later(_LONGEST_MOVE_CHUNKS)[0]
        for chunks in reversed(range(1, _LONGEST_MOVE_CHUNKS)):
            others, gaps = later(chunks)
            next_rest = others.where(rests[others] & (gaps > MOVED), next_rest)
        return cls(objects, torch.cat(idle), next_rest)

    def moves(self, anchors: Tensor, chance: Chance) -> Moves:
        """Each anchor's goal is a rest up to a few moves on, or half of the time that of another anchor."""
        rests = [self.next_rest[anchors]]
        for _ in range(1, _MOVES_TO_A_GOAL):
            rests.append(self.next_rest[rests[-1]])
        goals = torch.stack(rests).gather(0, chance.below(len(rests), 1, len(anchors)))[0]
        goals = goals.where(chance(len(anchors)) > _UNRELATED_SHARE, goals.roll(1))
        return Moves(*(self.objects[frames] for frames in (anchors, rests[0], rests[1], goals)))
