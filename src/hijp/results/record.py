"""A result record is one evaluation as a JSON object, which `hijp eval --json` prints.

| Key | Contents |
|---|---|
| `task`, `method`, `planner`, `execute_chunks`, `protocol`, `split`, `seed`, `full_budget` | What was run |
| `disturb`, `goals` | The disturbance and the drawn goals, whose one tier has a null `goal_offset_steps` |
| `default_planner` | The model's own planner |
| `model`, `problems` | The model's `config`, `data` and `training`, and where the problems came from |
| `hijp`, `hardware` | The version and the machine |
| `tiers.NAME` | `successes`, `episodes`, `interval`, `problems_hash`, any `strict` test, and `planning_seconds` |
| `tiers.NAME.solved_at_start_share` | The share of candidate problems that were solved before any action |
| `tiers.NAME.outcomes` | Lists of `episode`, `start_step`, `group`, `success`, `strict_success` and `steps` |
| `tiers.NAME.outcomes.jerk` | The mean of ‖aₜ − 2aₜ₋₁ + aₜ₋₂‖ |
| `tiers.NAME.outcomes.latent_progress` | ‖zₜ − z_goal‖ / ‖z₀ − z_goal‖ at each chunk |
| `job`, `curves` | From `bench`: the job's identity, and the training losses |

An offline record has these in place of `tiers`. A figure is a `value` and an `interval`, which is null for one group.

| Key | Contents |
|---|---|
| `verdict`, `fit_for_robot` | The sentences, and false if they advise against running the model on a robot |
| `held_out`, `notice` | Whether the episodes were new to the model, and a caution |
| `action_errors`, `latent_errors` | Tables by goal offset |
| `worst_moments` | Each one's `episode`, `step`, `label`, `error`, and worst `joint` as `planned` and `recorded` |
| `worst_sheet`, `strip` | The paths of the two pictures |
| `measures.errors`, `.errors_by_goal`, `.joints` | The errors of the model and the floors, in standard deviations |
| `measures.errors.NAME` | `model`, `model_with_past`, `model_with_other_goal`, or a floor |
| `measures.changes` | How far the error `of` one predictor lies `from` another's, as a share |
| `measures.clean` | Under `--disturb`, the clean `error` and its `rise` |
| `measures.weighted` | Those five as shares of each joint's `travel`, and whether each joint `moves` |
| `measures.weighted.labels`, `.other_label_rise` | Each label's errors, and their rise toward another label's goal |
| `measures.start`, `.join`, `.rest` | The `cases` that are `beyond` a limit, the worst `joint`, `distances`, `limits` |
| `measures.arrival` | For `typical_goal` and `own_goal`: episodes `on_time`, `early` or `never`, and their `share` |
| `measures.holds` | The `share` of `steps` on which the guard holds still, and its usual `reason` |
| `measures.visibility` | Each moving joint's `r2` from pictures, and the `unseen_share` of moves |
| `measures.held_at_rest`, `.floors_note` | Which actions are positions, and what the floors were fitted on |

Version 1 lacks `disturb`, `goals`, `strict`, `measures`, `held_out` and `verdict`. Version 2 lacks `default_planner`,
`fit_for_robot`, `weighted`, `start`, `arrival`, `holds` and `visibility`, and its `rest` and `join` are medians. In
both, `latent_errors` follow the recorded actions and not a plan.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from hijp.core.files import Count, Positive, checked, document_bytes, read_document
from hijp.core.outputs import OutputFile
from hijp.core.provenance import Amount, Figure, Machine, Training

VERSION = 3
_Steps = Annotated[int, Field(ge=0, le=1_000_000)]


class _Actions(TypedDict):
    chunk_steps: Positive


class _Data(TypedDict):
    actions: _Actions


class _Model(TypedDict):
    config: dict[str, Any]
    data: _Data
    training: Training


class _Problems(TypedDict):
    source: str


class _Outcomes(TypedDict):
    episode: list[int]
    start_step: list[int]
    group: list[str]
    success: list[bool]
    strict_success: NotRequired[list[bool]]
    steps: list[_Steps]
    jerk: list[Figure | None]
    latent_progress: NotRequired[list[list[Figure] | None]]


class _Strict(TypedDict):
    test: str
    successes: Count
    interval: tuple[Amount, Amount]


class _Tier(TypedDict):
    goal_offset_steps: _Steps | None
    budget_steps: _Steps
    successes: Count
    episodes: Positive
    interval: tuple[Amount, Amount]
    groups: Count
    solved_at_start_share: Amount
    jerk: Figure | None
    diagnostics: dict[str, Figure]
    replans: Count
    planning_seconds: Amount
    simulation_seconds: Amount
    problems_hash: str
    strict: NotRequired[_Strict]
    outcomes: _Outcomes


def _consistent(tier: _Tier) -> _Tier:
    columns: Any = tier["outcomes"].values()
    if {len(column) for column in columns} != {tier["episodes"]} or tier["successes"] > tier["episodes"]:
        raise ValueError("the outcomes do not fit the totals")
    if "strict" in tier and "strict_success" not in tier["outcomes"]:
        raise ValueError("the outcomes of the stricter test are missing")
    return tier


class _Errors(TypedDict):
    windows: Count
    groups: Count
    errors: dict[str, Figure]
    intervals: dict[str, tuple[Figure, Figure]] | None


class _ActionErrors(_Errors):
    goal_offset_steps: Count


class _LatentErrors(_Errors):
    steps: Count


def _paired(row: _Errors) -> _Errors:
    if row["intervals"] and row["intervals"].keys() != row["errors"].keys():
        raise ValueError("the intervals do not fit the errors")
    return row


class _Measured(TypedDict):
    value: Figure
    interval: tuple[Figure, Figure] | None


class _Joints(TypedDict):
    names: list[str]
    errors: dict[str, list[Figure]]


class _Clean(TypedDict):
    error: _Measured


_Change = TypedDict("_Change", {"from": str, "value": Figure, "interval": tuple[Figure, Figure] | None})


class _Scores(TypedDict):
    changes: list[_Change]
    errors: dict[str, _Measured]
    joints: _Joints
    clean: NotRequired[dict[str, _Clean]]


class _Weighted(_Scores):
    travel: list[Figure]


class _Measures(_Scores):
    windows: Count
    episodes: Count
    goal_offsets_steps: tuple[Count, Count]
    weighted: NotRequired[_Weighted]
    floors_note: str


class _Job(TypedDict):
    model: dict[str, Any]


class _Record(TypedDict):
    """The keys that tables and reports rely on. Others pass unchecked."""

    method: str
    planner: str
    default_planner: NotRequired[str]
    execute_chunks: NotRequired[Count | None]
    disturb: NotRequired[str | None]
    protocol: str
    split: str
    model: _Model
    problems: _Problems
    hardware: Machine
    job: NotRequired[_Job]
    curves: NotRequired[dict[str, dict[str, list[Figure]]]]


class _Simulated(_Record):
    task: str
    full_budget: NotRequired[bool]
    goals: NotRequired[str | None]
    tiers: Annotated[dict[str, Annotated[_Tier, AfterValidator(_consistent)]], Field(min_length=1)]


class _Moment(TypedDict):
    episode: int
    step: Count
    label: str | None
    error: Figure
    joint: str
    planned: Figure
    recorded: Figure


class _Offline(_Record):
    task: str | None
    action_errors: list[Annotated[_ActionErrors, AfterValidator(_paired)]]
    latent_errors: list[Annotated[_LatentErrors, AfterValidator(_paired)]]
    strip: str | None
    worst_moments: NotRequired[list[_Moment]]
    worst_sheet: NotRequired[str | None]
    notice: str
    measures: NotRequired[_Measures]
    verdict: NotRequired[list[str]]


def new_record(body: Mapping[str, Any]) -> dict[str, Any]:
    """A record as it is printed, returned and stored."""
    return {"format": "hijp-result", "version": VERSION, **body}


def save_record(record: Mapping[str, Any], path: str | Path | OutputFile) -> None:
    """Write a record as JSON, atomically. A plain path is replaced if it exists."""
    target = path if isinstance(path, OutputFile) else OutputFile(path, overwrite=True)
    target.write(document_bytes("result", VERSION, record, indent=None))


def load_record(path: str | Path) -> dict[str, Any]:
    """Read a result record of this or any earlier release, as it is stored."""
    body = read_document(Path(path), "result", VERSION, keep_version=True)
    checked(_Offline if body.get("protocol") == "offline" and "tiers" not in body else _Simulated, body, Path(path))
    return new_record(body)


def is_same_model(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """By `training` and `config`. Other planner settings make another model, but a later release's new ones do not."""
    shared = one["config"].keys() & other["config"].keys()
    return one["training"] == other["training"] and all(one["config"][key] == other["config"][key] for key in shared)


def protocol_label(record: Mapping[str, Any]) -> str:
    """Where the problems come from, such as `held-out` or `any-goal`. No table mixes two of these."""
    return f"{record['goals']}-goal" if record.get("goals") else record["protocol"]
