"""Cutting a log into moves: each lasts until the things have changed and come to rest again."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hijp.data.windows import WindowRows, WindowSampler
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Moves
from hijp.nets.things import apart
from hijp.training.transfer import DeviceRows, to_device

_SETTLING_CHUNKS = 5
_FRAMES_AT_ONCE = 8192
_NO_EARLIER_SHARE = 0.1


class MoveTable:
    """For each frame of whole episodes laid end to end, on the CPU.

    `codes` (F, T) are the things' and `last_rows` (F,) the last frame of each frame's episode. A chunk is `hop` frames.
    """

    def __init__(self, codes: Tensor, last_rows: np.ndarray, hop: int, tolerance: float, most_chunks: int) -> None:
        self.codes, self.tolerance = codes, tolerance
        self._last_rows, self._hop, self._most_chunks = torch.from_numpy(last_rows), hop, most_chunks

    @cached_property
    def ends(self) -> Tensor:
        """(F,) the frame at which the move that is under way, or else the next, has ended."""
        return torch.cat([self._move_ends(rows) for rows in torch.arange(len(self.codes)).split(_FRAMES_AT_ONCE)])

    def later(self, rows: Tensor, chunks: Tensor | int) -> Tensor:
        """The frames so many chunks on, as far as their episodes go."""
        return torch.minimum(rows + self._hop * chunks, self._last_rows[rows])

    def settled(self, rows: Tensor) -> Tensor:
        """The codes (N, T) over the next few chunks, whose median passes over a moment when the arm hides a thing."""
        return self.codes[self.later(rows[:, None], torch.arange(_SETTLING_CHUNKS))].median(1).values

    def _move_ends(self, rows: Tensor) -> Tensor:
        ahead = self.later(rows[:, None], torch.arange(self._most_chunks + 3))
        codes = self.codes[ahead]
        there = codes[:, :-2]
        ended = apart(there, codes[:, :1]) > 2 * self.tolerance
        ended &= torch.maximum(apart(codes[:, 1:-1], there), apart(codes[:, 2:], there)) < self.tolerance
        ended[:, -1] = True
        return self.later(rows, 1 + ended.byte().argmax(1))


class MoveSampler:
    """Draws `Moves` from the cached `latents` of the episodes that begin at these frames."""

    def __init__(self, stage: Stage, method: Method, latents: DeviceRows, starts: np.ndarray, hop: int) -> None:
        self._stage, self._method, self._latents = stage, method, latents
        slices = np.array_split(np.arange(starts[-1]), 1 + starts[-1] // _FRAMES_AT_ONCE)
        with torch.no_grad():
            codes = torch.cat([method.thing_codes(latents.take(each)).cpu() for each in slices])
        last_rows = np.repeat(starts[1:] - 1, np.diff(starts)).astype(np.int64)
        self.table = MoveTable(codes, last_rows, hop, stage.goals.thing_tolerance, stage.window_frames - 1)

    def draw(self, sampler: WindowSampler, rng: np.random.Generator, count: int) -> Moves:
        method, table, each = self._method, self.table, np.arange(count)
        rows, is_second, goals, arrivals = self._anchors(sampler, rng, count)
        anchors, chunks = rows.frames[each, is_second], sampler.chunks(rows)
        earlier, latent, following = (
            self._latents.take(own)[:, : method.encoder.latent_size]
            for own in (rows.frames[:, 0], anchors, rows.frames[each, is_second + 1])
        )
        blur = rng.standard_normal((count, table.codes.shape[1]), np.float32) * rng.random((count, 1), np.float32)
        no_past = np.zeros((count, method.spec.past_steps, method.spec.actions.size), np.float32)
        context = map(self._send, (sampler.readings(rows.states[:, 0]), no_past, np.zeros((count, 1), np.float32)))
        rest = table.ends[anchors]
        after = table.ends[rest]
        far_goals = np.stack([rest, after, table.ends[after], np.roll(anchors, 1)])[rng.integers(4, size=count), each]
        return Moves(
            latent=latent,
            chunk=self._send(chunks[each, is_second]),
            has_earlier=self._send(is_second[:, None].astype(np.float32)),
            earlier=method.state(earlier, *context),
            earlier_chunk=self._send(chunks[:, 0]),
            motion=latent - earlier,
            things=self._send(table.codes[anchors]),
            goal=self._send(table.codes[goals].numpy() + table.tolerance / 2 * blur),
            chunks_to_go=self._send((arrivals - anchors) // sampler.frames_per_chunk),
            next_rest=self._send(table.settled(rest)),
            rest_after=self._send(table.settled(after)),
            chunks_between=self._send((after - rest) // sampler.frames_per_chunk),
            far_goal=self._send(table.codes[far_goals]),
            change=apart(following, latent),
        )

    def _anchors(
        self, sampler: WindowSampler, rng: np.random.Generator, count: int
    ) -> tuple[WindowRows, np.ndarray, np.ndarray, np.ndarray]:
        """Short windows, and for each (N,): which frame is its anchor, its goal's frame, and that of the arrival.

        A goal that leaves the things as they are teaches nothing, so of twice as many those are dropped first.
        """
        table, drawn = self.table, sampler.rows(rng, 2 * count, 3, whole=False)
        is_second = (drawn.lengths > 2) & (rng.random(2 * count) > _NO_EARLIER_SHARE)
        anchors = torch.from_numpy(np.where(is_second, drawn.frames[:, 1], drawn.frames[:, 0]))
        chunks = torch.from_numpy(1 + (rng.random(2 * count) ** 1.5 * (self._stage.window_frames - 1)).astype(int))
        ends_move = torch.from_numpy(rng.random(2 * count) < self._stage.goals.move_share)
        arrivals = torch.where(ends_move, table.ends[anchors], table.later(anchors, chunks))
        goals = table.later(arrivals, ends_move * (chunks % 3))
        is_idle = apart(table.codes[goals], table.codes[anchors]) < table.tolerance / 2
        kept = is_idle.argsort(stable=True).numpy()[rng.permutation(count)]
        return drawn.only(kept), is_second[kept].astype(int), goals.numpy()[kept], arrivals.numpy()[kept]

    def _send(self, values: np.ndarray | Tensor) -> Tensor:
        return to_device(values.numpy() if isinstance(values, Tensor) else values, self._method.device)
