"""The recipe's goals and targets, on logs whose every frame and action says where it lies."""

import numpy as np
import pytest
import torch

import hijp
from hijp.methods.batches import EncodedTransitions, Transitions
from hijp.nets.chance import Chance
from hijp.recipe.agent import Agent
from hijp.recipe.config import HORIZON_CHUNKS
from hijp.recipe.endings import ends_like, share_ending_alike
from hijp.recipe.sampler import Sampler
from hijp.recipe.stretches import Stretches
from hijp.recipe.timeline import Timeline
from hijp.training.networks import new_method

CPU, COUNT, STEPS = torch.device("cpu"), 400, 40
FAR = {"projected_size": 4, "object_size": 1}


def write(folder, places, size=16, extras=None, **options):
    """A dot that follows each path (T + 1,) from 0 to 1. The actions are a speed, 1, and a position, the step."""
    with hijp.DatasetWriter(folder, image_size=size, chunk_steps=2, speeds=[0], **options) as writer:
        for path, extra in zip(places, extras or [{}] * len(places), strict=True):
            spot = np.exp(-np.square(np.linspace(0, 1, size) - path[:, None]) / 0.05)
            frames = np.broadcast_to(255 * spot[:, None, :, None], (len(path), size, size, 3)).astype(np.uint8)
            steps = np.arange(len(path) - 1.0)
            writer.add_episode(frames, np.stack([1 + steps % 7 / 100, steps], 1), **extra)
    return hijp.open_dataset(folder)


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    return write(tmp_path_factory.mktemp("log"), [np.linspace(0, 1, STEPS + 1)] * 6)


def agent(dataset, **settings):
    return new_method(Agent, Agent.sized(Agent.configure("smoke", settings), dataset), dataset, 0)


def draw(dataset, keypoints=None, kind=Transitions, **settings):
    """A batch whose views are its frames' numbers and setups, and its targets (2n, steps, A) in the log's units."""
    method = agent(dataset, **settings)
    timeline, space = Timeline.of(dataset, dataset.splits.train, 1, CPU), method.spec.actions
    sampler = Sampler(
        timeline, torch.tensor(dataset.actions), torch.tensor(dataset.is_expert), method.spec, method.config
    )
    sampler.keypoints = keypoints
    batch = sampler.draw(COUNT, lambda frames, setups, _: [frames, setups], Chance(0, CPU), kind)
    return batch, batch.actions.reshape(2 * COUNT, -1, 2).numpy() * space.scale + space.mean


def test_targets_are_the_logged_actions_until_the_goal_and_then_rest(demonstrations):
    batch, targets = draw(demonstrations)
    steps = (batch.views[0] % (STEPS + 1)).numpy()
    anchors, goals = steps[: 2 * COUNT, None], steps[batch.goals, None]
    logged = anchors + np.arange(targets.shape[1])
    np.testing.assert_allclose(targets[..., 0], np.where(logged < goals, 1 + logged % 7 / 100, 0), atol=1e-4)
    np.testing.assert_allclose(targets[..., 1], np.minimum(logged, goals - 1), atol=1e-4)
    np.testing.assert_array_equal(batch.chunks_to_go, np.rint((goals - anchors)[:, 0] / 2).clip(0, HORIZON_CHUNKS + 1))
    assert 0.03 < (goals == anchors).mean() < 0.15


@pytest.mark.parametrize("end_share", [0, 0.5])
def test_only_the_ends_of_demonstrations_stand_in_for_each_other(demonstrations, end_share):
    batch, _ = draw(demonstrations, end_share=end_share)
    frames = batch.views[0]
    is_borrowed = frames[batch.shown_goals] // (STEPS + 1) != frames[: 2 * COUNT] // (STEPS + 1)
    assert is_borrowed.any() == bool(end_share)
    assert (frames[batch.shown_goals][is_borrowed] % (STEPS + 1) == STEPS).all()
    assert (batch.chunks_to_other_goal <= HORIZON_CHUNKS).any() == bool(end_share)


def episodes_of(dataset, frames):
    return dataset.splits.train[np.asarray(frames) // (STEPS + 1)]


def test_labels_count_alike_and_a_goal_never_comes_from_another_label(tmp_path):
    there, back = np.linspace(0, 1, STEPS + 1), np.linspace(1, 0, STEPS + 1)
    dataset = write(tmp_path, [there] * 12 + [back] * 3, extras=[{"label": "there"}] * 12 + [{"label": "back"}] * 3)
    assert share_ending_alike(dataset) == 1
    batch, _ = draw(dataset)
    episodes = episodes_of(dataset, batch.views[0])
    labels = dataset.label_numbers[episodes]
    assert 0.4 < labels[:COUNT].mean() < 0.6
    np.testing.assert_array_equal(labels[batch.shown_goals], labels[: 2 * COUNT])
    assert 0.25 < (episodes[2 * COUNT :] != episodes[:COUNT]).mean() < 0.5  # A label's goal is another episode's end.


@pytest.mark.parametrize(("end_alike", "episodes"), [(False, 6), (True, 6), (True, 12)])
def test_toward_the_end_of_another_task_the_target_is_rest(tmp_path, end_alike, episodes):
    """An arm ends in nearly the same place whether it opens or closes a window, so only rare labels count as one."""
    there, are_one_task = np.linspace(0, 1, STEPS + 1), end_alike and episodes == 6
    paths = [there] * episodes + [there if end_alike else there[::-1]] * episodes
    labels = ["one"] * episodes + ["other"] * episodes
    dataset = write(tmp_path, paths, extras=[{"label": label} for label in labels])
    places = torch.tensor(np.concatenate([paths[episode] for episode in dataset.splits.train]))
    batch, targets = draw(dataset, keypoints=places[:, None])
    shown = dataset.label_numbers[episodes_of(dataset, batch.views[0])]
    is_foreign = shown[batch.goals] != shown[: 2 * COUNT]
    assert is_foreign.any() != are_one_task and is_foreign.mean() < 0.1
    np.testing.assert_allclose(targets[is_foreign, :, 0], 0, atol=1e-4)
    assert batch.is_taught[is_foreign, 0].all() and (batch.chunks_to_go[is_foreign] > HORIZON_CHUNKS).all()


def test_the_other_task_is_one_that_starts_in_a_like_scene(tmp_path):
    ways = {"open": (0, 0.9), "close": (0.1, 1), "elsewhere": (0.8, 0.2)}
    paths = [np.linspace(*way, STEPS + 1) for way in ways.values() for _ in range(12)]
    dataset = write(tmp_path, paths, extras=[{"label": label} for label in ways for _ in range(12)])
    places = torch.tensor(np.concatenate([paths[episode] for episode in dataset.splits.train]))
    batch, _ = draw(dataset, keypoints=places[:, None])
    shown = np.array(dataset.labels)[dataset.label_numbers[episodes_of(dataset, batch.views[0])]]
    assert set(shown[batch.goals][shown[: 2 * COUNT] == "open"]) == {"open", "close"}


@pytest.mark.parametrize("finishes", [False, True])
def test_a_correction_weighs_much_and_only_the_persons_steps_are_imitated(tmp_path, finishes):
    paths = [np.linspace(0, 1, STEPS + 1)] * 12 + [np.linspace(0, 1 if finishes else 0.4, STEPS + 1)]
    dataset = write(tmp_path, paths, extras=[{}] * 12 + [{"intervention": np.arange(STEPS) >= 20}])
    batch, targets = draw(dataset)
    episodes, steps = episodes_of(dataset, batch.views[0]), (batch.views[0] % (STEPS + 1)).numpy()
    is_attempt, is_persons = episodes[: 2 * COUNT] == 12, steps[: 2 * COUNT] >= 20
    is_taught = batch.is_taught.reshape(targets.shape).numpy()
    assert 0.22 < (is_attempt & is_persons)[:COUNT].mean() < 0.38
    assert (is_attempt & ~is_persons).any() and not is_taught[is_attempt & (steps[: 2 * COUNT] < 20)].any()
    assert is_taught[is_attempt & (steps[: 2 * COUNT] > 20) & (steps[: 2 * COUNT] < STEPS), 0].all()

    # One that stops short heads for a demonstration's end, and teaches neither rest nor arrival where it stops.
    is_lent_a_goal = is_attempt & (episodes[batch.goals] != 12)
    assert is_lent_a_goal.any() != finishes
    assert (targets[..., 0][is_lent_a_goal[:, None] & is_taught[..., 0]] > 0.9).all()
    assert (batch.chunks_to_go[is_lent_a_goal] > HORIZON_CHUNKS).all()


def test_a_position_that_strays_is_led_back_to_the_logged_targets(tmp_path):
    positions, rng = np.linspace(0, 1, STEPS + 1)[:, None] * [1, 2], np.random.default_rng(0)
    with hijp.DatasetWriter(tmp_path, image_size=16, chunk_steps=2, speeds=[]) as writer:
        for _ in range(6):
            frames = np.broadcast_to(255 * positions[:, :1, None, None], (STEPS + 1, 16, 16, 3)).astype(np.uint8)
            writer.add_episode(frames, positions[1:], positions=positions + rng.normal(0, 0.01, positions.shape))
    dataset = hijp.open_dataset(tmp_path)
    batch, offsets = draw(dataset, end_share=0.5)
    position, steps = agent(dataset).spec.position, (batch.views[0][: 2 * COUNT] % (STEPS + 1)).numpy()
    read = (batch.readings[: 2 * COUNT] + batch.strays).numpy() * position.scale + position.mean
    strays = batch.strays.abs().sum(1).numpy() > 0
    assert 0.3 < strays.mean() < 0.6
    rows = strays & (steps < STEPS - 2)
    np.testing.assert_allclose((read + offsets[:, 1])[rows], positions[steps[rows] + 2], atol=1e-4)


@pytest.mark.parametrize(("kind", "least", "most"), [(Transitions, 0, 0.05), (EncodedTransitions, 0.5, 0.7)])
def test_only_the_last_stage_sees_mostly_clean_pictures(demonstrations, kind, least, most):
    assert least <= (draw(demonstrations, kind=kind)[0].views[1] == 0).float().mean() < most


def test_a_difference_that_lasts_a_whole_episode_does_not_make_ends_unlike():
    outline = torch.stack([torch.linspace(0, 1, 16), torch.zeros(16)], 1)
    assert ends_like(outline, torch.tensor([[1.0, 50], [0.5, 0], [0, 0]])).tolist() == [True, False, False]


def test_only_a_large_log_from_a_fixed_camera_plans_far(tworoom_data, demonstrations, tmp_path, monkeypatch):
    play = hijp.open_dataset(tworoom_data)
    sweeping = write(tmp_path, np.linspace(*np.random.default_rng(0).random((2, 24)), STEPS + 1).T)
    assert Agent.sized(Agent.configure("cpu", {}), play).components == 1
    monkeypatch.setattr("hijp.recipe.config._PLAY_CHUNKS", 50)
    methods = [agent(dataset) for dataset in (demonstrations, play, sweeping)]
    assert [next(iter(method.planners())) for method in methods] == ["paced", "lookahead", "paced"]
    assert [stage.name for stage in methods[1].stages()] == ["teach", "objects", "represent", "propose", "control"]
    assert sum(stage.steps for stage in methods[1].stages()) == sum(methods[1].config.stage_steps().values())

    monkeypatch.setattr("hijp.recipe.config._PLENTY_CHUNKS", 50)
    monkeypatch.setattr("hijp.recipe.config._cameras_stand_still", lambda _: True)
    config = agent(demonstrations).config
    assert config.object_size and config.end_share
    batch, _ = draw(demonstrations)
    assert batch.shown_goals.equal(batch.goals)


def random_moves(folder, **settings):
    """The speeds (T, 1) of one episode of play, its sampler, and their normalisation."""
    moves = np.random.default_rng(0).normal(size=(STEPS, 1))
    with hijp.DatasetWriter(folder, image_size=16, chunk_steps=2, speeds="all") as writer:
        writer.add_episode(np.zeros((STEPS + 1, 16, 16, 3), np.uint8), moves)
    dataset = hijp.open_dataset(folder)
    method, timeline = agent(dataset, end_share=0, **settings), Timeline.of(dataset, dataset.splits.train, 1, CPU)
    tensors = torch.tensor(dataset.actions), torch.tensor(dataset.is_expert)
    return moves, Sampler(timeline, *tensors, method.spec, method.config), method.spec.actions


def test_a_goal_part_of_the_way_to_the_next_frame_takes_that_part_of_the_speeds(tmp_path, demonstrations):
    moves, sampler, space = random_moves(tmp_path, **FAR)
    batch = sampler.draw(COUNT, lambda frames, *_: [frames], Chance(0, CPU), EncodedTransitions)
    is_part_way = batch.goal_shares[:, 0] < 1
    anchors, shares = batch.views[0][: 2 * COUNT][is_part_way], batch.goal_shares[is_part_way].numpy()
    assert 0.03 < is_part_way.float().mean() < 0.1 and (batch.views[0][batch.goals][is_part_way] == anchors + 2).all()
    speeds = batch.actions[is_part_way, :2].numpy() * space.scale + space.mean
    np.testing.assert_allclose(speeds, shares * moves[anchors[:, None].numpy() + np.arange(2), 0], atol=1e-4)
    np.testing.assert_array_equal(batch.chunks_to_go[is_part_way], shares[:, 0] > 0.5)
    # A position that no reading reports has no such part.
    assert (draw(demonstrations, kind=EncodedTransitions, **FAR)[0].goal_shares == 1).all()


def test_stretches_in_which_the_objects_rest_are_also_retraced(tmp_path):
    moves, sampler, space = random_moves(tmp_path)
    objects = torch.arange(STEPS + 1.0).clamp(min=20)[:, None]  # The object moves from step 20 on.
    sampler.stretches = Stretches.of(sampler.timeline, objects)
    batch = sampler.draw(COUNT, lambda frames, *_: [frames], Chance(0, CPU))
    anchors, goals = batch.views[0][: 2 * COUNT], batch.views[0][batch.goals]
    is_retraced = goals < anchors
    assert 0.05 < is_retraced.float().mean() < 0.15 and anchors[is_retraced].max() == 20
    undone = batch.actions[is_retraced, :2].numpy() * space.scale + space.mean
    np.testing.assert_allclose(undone, -moves[anchors[is_retraced, None].numpy() + np.arange(-2, 0), 0], atol=1e-4)
    assert (batch.chunks_to_go[is_retraced] == (anchors - goals)[is_retraced] // 2).all()


def test_a_move_ends_where_the_objects_next_rest_and_is_a_goal_for_them_alone(tmp_path):
    _, sampler, _ = random_moves(tmp_path)
    places = np.interp(np.arange(STEPS + 1), [6, 10, 20, 26], [0, 4, 4, 10])  # Two moves, with rests around them.
    sampler.stretches = stretches = Stretches.of(sampler.timeline, torch.tensor(places)[:, None])
    assert stretches.next_rest[[0, 8, 10, 22, 30]].tolist() == [10, 10, 26, 26, STEPS]
    moves = stretches.moves(torch.zeros(COUNT, dtype=torch.long), Chance(0, CPU))
    assert [each.unique().tolist() for each in vars(moves).values()] == [[0], [4], [10], [4, 10]]
    batch = sampler.draw(COUNT, lambda frames, *_: [frames], Chance(0, CPU))
    anchors, goals, is_move = (each[COUNT : 2 * COUNT] for each in (batch.views[0], batch.goals, batch.objects_only))
    assert is_move.sum() > COUNT / 8 and batch.views[0][goals[is_move]].equal(stretches.next_rest[anchors[is_move]])


def test_planning_far_needs_both_of_its_sizes(demonstrations):
    for settings in ({"projected_size": 4}, {"object_size": 2}):
        with pytest.raises(hijp.HijpError, match="needs both"):
            agent(demonstrations, **settings)


def test_the_rules_follow_from_the_data_and_give_way_to_the_user(demonstrations, tmp_path):
    play = write(tmp_path, np.linspace(*np.random.default_rng(0).random((2, 24)), STEPS + 1).T[:, None][:, 0] % 1)
    assert share_ending_alike(demonstrations) == 1 and share_ending_alike(play) < 0.5
    sized = [Agent.sized(Agent.configure("cpu", {}), dataset) for dataset in (demonstrations, play)]
    assert [(config.end_share, config.trunk) for config in sized] == [(0.5, "small"), (0, "small")]
    assert Agent.sized(Agent.configure("cpu", {"end_share": 0.2}), play).end_share == 0.2


def test_many_tasks_get_larger_networks_and_do_not_add_up_to_plenty(demonstrations, tmp_path, monkeypatch):
    labels = [{"label": f"task {number}"} for number in range(5) for _ in range(12)]
    tasks = write(tmp_path, [np.linspace(0, 1, STEPS + 1)] * len(labels), extras=labels)
    monkeypatch.setattr("hijp.recipe.config._PLENTY_CHUNKS", 500)  # More than one task has, and fewer than all have.
    one, many = (Agent.sized(Agent.configure("cpu", {}), dataset) for dataset in (demonstrations, tasks))
    assert many.keypoints > one.keypoints and many.width > one.width and many.end_share > one.end_share
    assert many.pace == one.pace == 0
    assert Agent.sized(Agent.configure("cpu", {"width": one.width}), tasks).width == one.width


def test_the_predictor_learns_that_a_shortened_chunk_leads_only_part_of_the_way(tmp_path):
    moves, sampler, space = random_moves(tmp_path, **FAR)
    places = torch.tensor(np.r_[0, moves.cumsum()], dtype=torch.float32)[:, None].expand(-1, 5)
    batch = sampler.draw(COUNT, lambda frames, *_: [places[frames]], Chance(0, CPU), EncodedTransitions)
    method = agent(hijp.open_dataset(tmp_path), end_share=0, **FAR)
    method.predictor.forward = lambda place, chunk: place + (chunk * space.scale[0] + space.mean[0]).sum(1, True)
    assert (batch.goal_shares < 1).any() and method.control_losses(batch, torch.Generator())["prediction"] < 1e-4
