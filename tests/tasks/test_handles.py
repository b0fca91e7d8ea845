"""Handles lie on the things that they move, follow the pointer, and leave states that the physics accepts."""

import itertools

import numpy as np
import pytest

from hijp.tasks.registry import TASKS, make_task

NEEDS = {"reacher": "dm_control", "cube": "ogbench"}
SIDE_PX = 96


@pytest.fixture(scope="module", params=TASKS)
def posed(request):
    pytest.importorskip(NEEDS.get(request.param, "numpy"))
    task = make_task(request.param, SIDE_PX)
    return task, task.rollout(np.random.default_rng(0))[0]


def test_a_handle_comes_to_where_it_lay_at_another_moment(posed):
    task, states = posed
    for name, place in task.handles(states[10]).items():
        before = states[0].copy()
        moved = task.drag(states[0], name, place)
        np.testing.assert_array_equal(states[0], before)
        if name != "turn":  # It keeps its distance from the block's centre.
            np.testing.assert_allclose(task.handles(moved)[name], place, atol=0.02, err_msg=name)


def test_the_picture_changes_under_a_handle_that_is_dragged_away(posed):
    task, states = posed
    for name, place in task.handles(states[10]).items():
        moved = task.drag(states[10], name, np.where(place < 0.5, 0.8, 0.2))
        before, after = task.render(np.array([states[10], moved])).astype(int)
        for x, y in (SIDE_PX * np.array([place, task.handles(moved)[name]])).astype(int):
            assert np.abs(before - after)[y - 1 : y + 2, x - 1 : x + 2].max() > 30, name


def test_nothing_is_left_inside_a_wall_or_another_thing(posed):
    task, states = posed
    own, simulator = task.handles(states[0]), task.simulator(1)
    places = [*own.values(), *map(np.array, itertools.product((0, 0.5, 1), repeat=2))]
    for name, place in itertools.product(own, places):
        simulator.restore((moved := task.drag(states[0], name, place))[None])
        after = simulator.step(np.zeros((1, task.action_size)))[0]
        for handle, left in task.handles(moved).items():
            np.testing.assert_allclose(task.handles(after)[handle], left, atol=0.005, err_msg=f"{name} to {place}")


def test_pushts_block_turns_about_its_centre():
    task, state = make_task("pusht"), np.array([50, 50, 256, 256, 0, 0, 0.0])
    centre = task.handles(state)["block"]
    turned = task.handles(task.drag(state, "turn", centre + np.array([0.3, 0])))
    np.testing.assert_allclose([turned["block"], turned["turn"]], [centre, centre + np.array([75 / 512, 0])])


def test_cubes_gripper_takes_along_the_cube_that_it_holds():
    pytest.importorskip("ogbench")
    task = make_task("cube")
    states = task.rollout(np.random.default_rng(0))[0]
    held = states[states[:, 16].argmax()]
    moved = task.drag(held, "gripper", np.array([0.5, 0.4]))
    gap_m = task.diagnostics(held[None], moved[None])["gripper_distance_m"][0]
    assert np.linalg.norm(moved[14:17] - held[14:17]) == pytest.approx(gap_m) and gap_m > 0.02
