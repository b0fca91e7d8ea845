import os

# Small networks gain nothing from threads, and one thread keeps results equal between processes.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import onnxruntime before hijp does.

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

import hijp

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

TRAINED = {"model_folder", "robot_folder", "rig_folder", "smoke_bench"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if TRAINED.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def tworoom_data(tmp_path_factory):
    return hijp.collect("tworoom", tmp_path_factory.mktemp("data"), episodes=200, image_size=32, workers=1).folder


@pytest.fixture(scope="session")
def model_folder(tworoom_data, tmp_path_factory):
    """A short real training run of HIJP."""
    folder = tmp_path_factory.mktemp("model")
    hijp.train(tworoom_data, folder, method="hijp", preset="smoke")
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return hijp.load(model_folder)


@pytest.fixture(scope="session")
def robot_data(tworoom_data, tmp_path_factory):
    """TwoRoom as a robot would log it: no task, and actions that are absolute positions."""
    source, folder = hijp.open_dataset(tworoom_data), tmp_path_factory.mktemp("robot")
    with hijp.DatasetWriter(folder, image_size=32, frame_stride_steps=5) as writer:
        for episode in map(source.episode, range(len(source))):
            states = episode.states
            writer.add_episode(episode.frames, states[1:], positions=states, first_frame_step=episode.frame_steps[0])
    return folder


@pytest.fixture(scope="session")
def robot_folder(robot_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("robot_model")
    hijp.train(robot_data, folder, preset="smoke")
    return folder


@pytest.fixture(scope="session")
def smoke_bench(tmp_path_factory):
    """The smoke suite, in a folder whose name is markup. Parallel workers share one run of it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder, done = shared / ("smoke" if os.name == "nt" else "<b>"), shared / "smoke.done"
    with FileLock(shared / "smoke.lock"):
        if not done.exists():
            hijp.bench("smoke", folder)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def rig_data(tworoom_data, tmp_path_factory):
    """That robot with two cameras that are not square, a force reading, and a gripper that shuts in the right room."""
    source, folder = hijp.open_dataset(tworoom_data), tmp_path_factory.mktemp("rig")
    streams = {"cameras": ["images.top", "images.side"], "action_names": ["x", "y", "grip"]}
    with hijp.DatasetWriter(folder, image_size=(24, 32), frame_stride_steps=5, **streams) as writer:
        for episode in map(source.episode, range(len(source))):
            joints = np.hstack([episode.states, episode.states[:, :1] > 112])
            writer.add_episode(
                {"images.top": episode.frames, "images.side": episode.frames.swapaxes(1, 2)},
                joints[1:],
                positions=joints,
                inputs={"force": episode.states[:, 1:] / 100},
                first_frame_step=episode.frame_steps[0],
            )
    return folder


@pytest.fixture(scope="session")
def rig_folder(rig_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig_model")
    hijp.train(rig_data, folder, preset="smoke")
    return folder


@pytest.fixture(scope="session")
def exported(rig_folder, tmp_path_factory):
    pytest.importorskip("onnxruntime")
    return hijp.export(rig_folder, tmp_path_factory.mktemp("runtime"), runtime=True)
