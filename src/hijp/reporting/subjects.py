"""Finding the models and the episodes that a report shows."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from hijp.core.errors import HijpError
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.layout import METADATA as DATASET_METADATA
from hijp.data.layout import Metadata
from hijp.evaluation.evaluate import task_of
from hijp.model.model import Model
from hijp.model.store import METADATA, SHIPPED, load_model, read_description
from hijp.results.cells import WORK, Record, Results
from hijp.results.labels import method_label
from hijp.results.record import is_same_model
from hijp.results.success_tables import task_name
from hijp.tasks.base import Task
from hijp.tasks.registry import TASKS


@dataclass(frozen=True)
class Subject:
    """A model, with its simulator and its data where those are at hand."""

    model: Model
    task: Task | None
    dataset: Dataset | None

    @property
    def label(self) -> str:
        return task_name(self.model.spec.task or "your data")

    @property
    def method_label(self) -> str:
        return method_label(self.model.method.name)

    @property
    def is_shipped(self) -> bool:
        return self.model.folder is not None and self.model.folder.parent == SHIPPED

    @property
    def provenance(self) -> str:
        model = f"the {'shipped' if self.is_shipped else 'folder’s own'} {self.method_label} model"
        problems = "held-out problems" if self.dataset else "fresh problems from the task’s collection policy"
        return f"{self.label}: {model}" + (f", on {problems}." if self.task else ", with no simulator.")

    def records(self, *groups: Results) -> list[Record]:
        """Those that are of this very model. A copy with other planner settings is another model."""
        model = {"config": json.loads(json.dumps(asdict(self.model.method.config))), "training": self.model.training}
        records = (record for results in groups for record in results.values())
        return [record for record in records if record and is_same_model(record["model"], model)]


def find_subjects(folder: Path, results: list[Results], data: Path | None) -> tuple[list[Subject], list[str]]:
    """One for each task, PushT first, and why any task has no simulator here."""
    paths = _own_models(folder, results)
    for cell in (cell for cells in results for cell in cells if cell.task in TASKS):
        paths.setdefault(cell.task, SHIPPED / cell.task)
    places = [folder / "data", *(path.parent for path in folder.glob(f"{WORK}/data/*/{DATASET_METADATA}"))]
    datasets = [
        open_dataset(place) for place in places if (place / DATASET_METADATA).exists() and Metadata.load(place).complete
    ]
    given = None if data is None else open_dataset(data)
    subjects, obstacles = [], []
    for name in sorted(paths, key=lambda name: name != "pusht"):
        model = task = None
        try:
            model = load_model(paths[name], "cpu")
            model.use_graphs(False)  # Tracing would take longer than the page's few episodes do.
            task = task_of(model) if name else None
            if task:
                task.render(task.rollout(stream(0, "report"))[0][:1])  # Fails now if it cannot draw here.
        except HijpError as error:
            task = None
            obstacles.append(f"{task_name(name or 'The model')} has no rollouts here. {error}")
        if model is None:
            continue
        same = (stored for stored in datasets if stored.fingerprint == model.training["dataset"]["fingerprint"])
        dataset = given if given is not None and _fits(given, model) else next(same, None)
        subjects.append(Subject(model, task, dataset))
    if not subjects and obstacles and not any(results):
        raise HijpError(obstacles[0])
    if given is not None and not any(subject.dataset is given for subject in subjects):
        raise HijpError(f"{data} is not a dataset of any model in {folder}. Pass the one that it was trained on.")
    return subjects, obstacles


def _fits(dataset: Dataset, model: Model) -> bool:
    data, spec = dataset.metadata, model.spec
    streams = data.task, data.action_size, data.camera_count, data.position_size + sum(data.inputs.values())
    has_chunks = spec.actions.chunk_steps % data.frame_stride_steps == 0
    return has_chunks and streams == (spec.task, spec.actions.size, spec.camera_count, spec.reading_size)


def _own_models(folder: Path, results: list[Results]) -> dict[str | None, Path]:
    """A run's model, or in a bench folder the first model of each task's rows that is still there."""
    for place in (folder, folder / "model"):
        if (place / METADATA).exists():
            return {read_description(place)["data"].get("task"): place}
    stored = {
        path.parent: read_description(path.parent)["training"] for path in folder.glob(f"{WORK}/models/*/{METADATA}")
    }
    found: dict[str | None, Path] = {}
    for record in (record for cells in results for record in cells.values() if record):
        for path, training in stored.items():
            if training == record["model"]["training"]:
                found.setdefault(record["task"], path)
    return found
