"""PushT's physics, scripted pusher and pictures. Run with -s to see the measured figures."""

import io
import lzma
import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.scripted import ScriptedPusher, random_start, scripted_episode
from hijp.tasks.pusht.simulator import World
from hijp.tasks.pusht.task import PushT

RECORDED = Path(__file__).parents[2].parent / "shared/data/swm_pusht.h5.xz"
TASK = PushT()
STATE = np.array([100.0, 400.0, 390.0, 110.0, 0.3, 0.0, 0.0])


@pytest.fixture(scope="module")
def recorded():
    if not RECORDED.exists():
        pytest.skip(f"stable-worldmodel's sample is not at {RECORDED}")
    h5py = pytest.importorskip("h5py")
    pytest.importorskip("hdf5plugin")
    with h5py.File(io.BytesIO(lzma.decompress(RECORDED.read_bytes()))) as file:
        return {key: file[key][:] for key in ("state", "action", "pixels", "ep_offset", "ep_len")}


def run(simulator, states, actions):
    """The states (T, B, 7) that actions (T, B, 2) lead to."""
    simulator.restore(states)
    return np.stack([simulator.step(action) for action in actions])


def test_a_restored_state_reads_back_unchanged():
    states = np.random.default_rng(0).uniform(-400, 400, (20, 7))
    simulator = TASK.simulator(20)
    simulator.restore(states)
    assert np.array_equal(simulator.states, states)


def test_an_untouched_block_stays_where_it_was_put():
    assert run(TASK.simulator(1), [STATE], np.zeros((3, 1, 2)))[-1, 0] == pytest.approx(STATE, abs=1e-9)


def test_nothing_carries_over_a_restore():
    start, actions = [[256, 230, 256, 256, 0.2, 0, 0]], np.tile([0.05, 0.4], (6, 1, 1))
    simulator = TASK.simulator(1)
    first = run(simulator, start, actions)
    assert first[-1, 0, 3] > 300
    assert np.array_equal(run(simulator, start, actions), first)


def test_actions_beyond_one_are_not_clipped():
    moved = run(TASK.simulator(2), [STATE, STATE], np.array([[[1.0, 0], [2.0, 0]]]))[0, :, 0] - STATE[0]
    assert moved[0] > 20 and moved[1] == pytest.approx(2 * moved[0])


@pytest.mark.parametrize("angle", np.arange(4) * math.pi / 2)
def test_each_wall_turns_a_block_pushed_into_it(angle):
    stem, across = np.array([-math.sin(angle), math.cos(angle)]), np.array([math.cos(angle), math.sin(angle)])
    block = 255.5 + 225 * stem
    start = [*(block + 45 * across - 50 * stem), *block, angle + math.pi, 0, 0]  # The bar faces the wall.
    states = run(TASK.simulator(1), [start], np.tile(0.1 * stem, (7, 1, 1)))[:, 0]
    corners = geometry.block_points(states[:, 2:5], np.array(geometry.BAR + geometry.STEM))
    assert ((corners - 255.5) @ stem).max() == pytest.approx(248.5, abs=1)


def test_skipping_idle_steps_changes_nothing():
    for seed in range(6):
        states, actions = TASK.rollout(np.random.default_rng(seed))
        world = World(states[0], skip_idle=False)
        assert np.array_equal([world.step(*action) for action in actions.tolist()], states[1:])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ((0, 0, 19, 0, 0, 500, 500), True),
        ((15, 0, 0, 15, 0, 0, 0), False),
        ((0, 21, 0, 0, 0, 0, 0), False),
        ((0, 0, 0, 0, math.tau - 0.34, 0, 0), True),
        ((0, 0, 0, 0, 0.36, 0, 0), False),
    ],
)
def test_success(change, expected):
    assert TASK.success([STATE + change], [STATE])[0] == expected


def test_the_scripted_pusher_reaches_poses_and_walks_round_the_block():
    class Watched(ScriptedPusher):
        def target(self, state):
            goal, reached = (self.goal_centre, self.goal_angle), self.reached
            target = super().target(state)
            pushing.append(self.pushing)
            if self.reached > reached:
                centre = complex(state[2] - 45 * math.sin(state[4]), state[3] + 45 * math.cos(state[4]))
                assert abs(centre - goal[0]) < 10 and abs(math.remainder(state[4] - goal[1], math.tau)) < 0.15
            return target

    reached, abandoned, pushing, moves = 0, 0, [], []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        pusher = Watched(rng)
        states, actions = scripted_episode(rng, pusher)
        assert actions.shape == (200, 2) and actions.dtype == np.float32
        reached, abandoned = reached + pusher.reached, abandoned + pusher.abandoned
        moves.append(np.linalg.norm(np.diff(states[:, :4], axis=0).reshape(-1, 2, 2), axis=2))
    pusher_px, block_px = np.concatenate(moves).T
    walking = np.convolve(pushing, np.ones(3))[:-2] == 0  # The pusher takes two steps to brake after a push.
    bumps = np.mean(block_px[walking] > 0.5)
    print(
        f"{reached} poses reached, {abandoned} given up; pusher {np.percentile(pusher_px, [50, 90]).round(1)} px a "
        f"step (median, 90%); block moves in {np.mean(block_px > 0.1):.0%} of steps, bumped in {bumps:.1%} of walking"
    )
    assert reached > 90 and abandoned < 5 and bumps < 0.02 and 6 < np.median(pusher_px) < 13


@pytest.mark.parametrize("axis", [0, 1, 2, 3])
def test_the_picture_follows_a_fraction_of_a_pixel(axis):
    shifts = np.linspace(0, 8, 17)
    states = STATE + shifts[:, None] * np.eye(7)[axis]
    region = np.s_[:, 44:58, 6:20, 0] if axis < 2 else np.s_[:, 4:33, 37:62, 0]
    ink = (255.0 - TASK.render(states)[region]).sum(axis=1 + axis % 2)
    seen = 8 * ink @ np.arange(ink.shape[1]) / ink.sum(axis=1)
    assert np.abs(seen - seen[0] - shifts).max() < 0.3


@pytest.mark.parametrize("size", [16, 64, 97, 224])
def test_the_block_is_drawn_whole_at_every_angle(size):
    angles = np.linspace(0, math.tau, 24)
    states = np.zeros((24, 7))
    states[:, :2] = -100
    states[:, 2:5] = np.stack([380 + 45 * np.sin(angles), 385 - 45 * np.cos(angles), angles], axis=1)
    empty = TASK.render([[-100, -100, -300, -300, 0, 0, 0]], size).astype(float)
    ink = (empty - TASK.render(states, size))[..., 2].clip(0).sum(axis=(1, 2)) * (512 / size) ** 2
    assert np.ptp(ink) < 0.03 * ink.mean()
    assert ink.mean() == pytest.approx(618_000, rel=0.05)  # 7,600 px² of block, a third of it outline.


def test_a_frame_does_not_depend_on_its_batch():
    states = np.vstack([np.random.default_rng(0).uniform(-50, 560, (150, 7)), np.full(7, 1e300)])
    assert np.array_equal(TASK.render(states), np.concatenate([TASK.render(state[None]) for state in states]))


def test_drawing_needs_little_memory_beyond_the_frames():
    states = np.tile(random_start(np.random.default_rng(0)), (200, 1))
    tracemalloc.start()
    try:
        frames = TASK.render(states, 224)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - frames.nbytes < 8e6


@pytest.mark.parametrize("quality", ["fast", "reference"])
def test_frames_match_the_recorded_ones(recorded, quality):
    difference = np.abs(PushT(quality=quality).render(recorded["state"]) - recorded["pixels"].astype(float))
    print(f"{quality}: mean difference {difference.mean():.3f}, largest {difference.max():.0f}")
    assert difference.mean() < 0.2 and difference.max() < 60


def test_recorded_actions_lead_to_the_recorded_states(recorded):
    episodes = zip(recorded["ep_offset"], recorded["ep_len"], strict=True)
    starts = np.concatenate([np.arange(first, first + length - 25) for first, length in episodes])
    actions = recorded["action"][starts + np.arange(25)[:, None]]
    ends, goals = (
        run(TASK.simulator(len(starts)), recorded["state"][starts], actions)[-1],
        recorded["state"][starts + 25],
    )
    success, errors = TASK.success(ends, goals), np.linalg.norm((ends - goals)[:, :4], axis=1)
    print(f"{success.sum()} of {len(starts)} windows succeed; the worst ends {errors.max():.1f} px off")
    assert success.mean() >= 0.9 and np.median(errors) < 0.01
