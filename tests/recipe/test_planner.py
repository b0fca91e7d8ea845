"""The lookahead planner's choices, in a world whose networks are exact: a state is an object's place and a robot's."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from hijp.core.specs import ActionSpace
from hijp.encoders.objects import objects_of
from hijp.planning.base import Bounds, Query
from hijp.planning.deciding import Decider
from hijp.recipe.config import HORIZON_CHUNKS
from hijp.recipe.planner import LookaheadPlanner, Memory
from hijp.recipe.policy import Mixture

MOVES = torch.tensor([[0.0, 1], [1, 0], [-1, 0], [0, -1]])


class FixedPolicy:
    """It always likes moving the robot up best, and has hardly learnt the last move."""

    components = len(MOVES)

    def next_chunk(self, state, goal, chunks_to_go, before):
        rows = state.shape[:-1]
        return Mixture(MOVES.expand(*rows, -1, -1), torch.tensor([0.5, 0.25, 0.24, 0.01]).log().expand(*rows, -1))


def arrival(latent, goal):
    chunks = (goal - latent).abs().sum(-1).round().long().clamp(max=HORIZON_CHUNKS + 1)
    return F.one_hot(chunks, HORIZON_CHUNKS + 2).float()


def waypoints(objects, wanted, rank):
    """The best lies 4 to the right, the next best 5, and so on."""
    return objects + 4 + rank.floor()


def lookahead(arrival=arrival):
    bounds = Bounds(-torch.ones(2), torch.ones(2))
    return LookaheadPlanner(FixedPolicy(), torch.add, arrival, waypoints, bounds, 0.25, 2, 1)


def memories(states, goal, arrival=arrival):
    """For each state in turn, the move and the planner's memory."""
    planner, goal, memory = lookahead(arrival), torch.tensor([goal]), None
    for state in torch.tensor(states)[:, None]:
        proposal = planner(Query(state, goal, (), arrival=arrival(state, goal), wanted_chunks=1, memory=memory))
        memory = proposal.memory
        yield proposal.chunks[0, 0].tolist(), Memory(*memory[0].split(planner._columns))


def plans(states, goal):
    """For each state in turn, the move and whether it heads for the whole picture."""
    return [(move, bool(memory.heads_for_picture)) for move, memory in memories(states, goal)]


def aims(places, goal):
    """The waypoint for each place of the object in turn, while the robot wanders."""
    states = [[float(place), step % 3] for step, place in enumerate(places)]
    return [memory.waypoint.item() for _, memory in memories(states, [goal, 30.0])]


def recorded(monkeypatch, name):
    """A list that gains this argument of the policy's first call in each plan."""
    told, next_chunk = [], FixedPolicy.next_chunk

    def recording(policy, state, goal, chunks_to_go, before):
        if state.ndim == 2:
            told.append({"chunks_to_go": chunks_to_go, "before": before}[name][0].tolist())
        return next_chunk(policy, state, goal, chunks_to_go, before)

    monkeypatch.setattr(FixedPolicy, "next_chunk", recording)
    return told


def test_it_keeps_a_waypoint_until_the_objects_rest_again_and_then_heads_for_a_near_goal_itself():
    assert aims([21, 22, 25, 25, 15, 15], 1) == [25, 25, 25, 29, 29, 1]


def test_a_proposal_on_the_straight_way_is_no_waypoint():
    assert aims([21], 60) == [60]


def test_a_waypoint_that_has_failed_twice_gives_way_to_the_next_best():
    assert aims([30] * 42, 1) == [34] * 40 + [35] * 2


@pytest.mark.parametrize(("goal", "is_timed"), [(1, False), (60, True)])
def test_the_policy_is_told_no_time_on_a_detour(monkeypatch, goal, is_timed):
    told = recorded(monkeypatch, "chunks_to_go")
    aims([30], goal)
    assert (told[0] > 0) == is_timed


@pytest.mark.parametrize(("place", "robot", "is_in_place"), [(1.08, 3, True), (1.08, 6, False), (1.12, 3, False)])
def test_only_at_the_goal_do_objects_that_are_nearly_in_place_count_as_in_place(place, robot, is_in_place):
    [(_, memory)] = memories([[place, robot]], [1.0, 3])
    assert (place - 1 < memory.tolerance) == is_in_place


def test_it_takes_the_component_that_leads_nearest_and_not_the_likeliest():
    assert plans([[5.0, 0]], [1.0, 2]) == [([-1, 0], True)]


def test_it_never_takes_a_component_that_has_hardly_been_learnt():
    assert plans([[5.0, 9]], [5.0, 3])[0][0] != [0, -1]


def test_toward_a_far_picture_the_objects_go_first_until_they_are_in_place():
    found = plans([[4.0, 0], [3, 25], [1, 30]], [1.0, 30])
    assert found[:2] == [([-1, 0], False)] * 2 and found[2][1]


@pytest.mark.parametrize(
    ("place", "chance", "takes_picture"), [(4.0, 0.05, True), (4.0, 0.001, False), (21.0, 0.05, False)]
)
def test_a_small_chance_of_a_way_to_the_picture_is_tried_unless_the_objects_need_a_detour(place, chance, takes_picture):
    def hopeful(latent, goal):
        return arrival(latent, goal).lerp(arrival(latent, latent + 7), chance)

    [(_, memory)] = memories([[place, 0]], [1.0, 30], hopeful)
    assert memory.heads_for_picture == takes_picture and memory.chunks_left < 20


@pytest.mark.parametrize(("robot", "is_reached"), [(2.0, False), (3.0, True)])
def test_a_goal_that_seems_to_be_here_is_not_reached_while_the_plan_draws_nearer(robot, is_reached):
    def hasty(latent, goal):
        return arrival(latent, goal).lerp(arrival(goal, goal), 0.9)

    actions = ActionSpace(low=(-1, -1), high=(1, 1), mean=(0, 0), scale=(1, 1), chunk_steps=1)
    decider = Decider(lookahead(hasty), SimpleNamespace(actions=actions), arrival=hasty)
    fields, _ = decider(Query(torch.tensor([[1, robot]]), torch.tensor([[1.0, 3]]), ()), None, None, None)
    assert fields["reached"] == is_reached and (fields["steps_to_go"] == 0) == is_reached


def test_a_picture_that_is_overdue_gives_way_to_the_objects_and_then_gets_another_turn():
    wandering = [[2.0, step % 3] for step in range(16)]
    turns = "".join("P" if has_picture else "o" for _, has_picture in plans(wandering, [1.0, 1]))
    assert turns.startswith("PPPPP") and "oP" in turns


def test_where_nothing_changes_it_tries_the_other_components_unless_it_has_arrived():
    assert len({tuple(move) for move, _ in plans([[5.0, 1]] * 3, [1.0, 3])}) == 3
    assert len({tuple(move) for move, _ in plans([[5.0, 1]] * 3, [5.0, 1])}) == 1


def test_a_goal_for_the_objects_alone_takes_all_else_from_the_present():
    assert objects_of(torch.tensor([1.0]), torch.tensor([4.0, 5, 6])).tolist() == [1, 5, 6]


def test_a_mixture_loses_nothing_for_a_far_component_and_with_one_is_the_mean_error():
    errors = torch.tensor([[0.2, 3.0], [3.0, 0.4]])
    assert Mixture(None, torch.zeros(2, 1)).loss(errors[:, :1]) == errors[:, 0].mean()
    assert 0.3 < Mixture(None, torch.full((2, 2), 0.5).log()).loss(errors) < 0.35


def test_the_policy_is_told_the_latent_of_the_plan_before(monkeypatch):
    told = recorded(monkeypatch, "before")
    plans([[4.0, 1], [3, 2], [2, 2]], [1.0, 3])
    assert told == [[4, 1], [4, 1], [3, 2]]
