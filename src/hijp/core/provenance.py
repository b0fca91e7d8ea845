"""What models and records say of a training run, as shapes for `checked`. Keys that are not here pass unchecked."""

from typing import Annotated, Any, NotRequired

from pydantic import AllowInfNan, Field
from typing_extensions import TypedDict

from hijp.core.files import Count

Amount = Annotated[float, Field(ge=0)]
Figure = Annotated[float, AllowInfNan(True)]
"""A measurement that is only ever shown, and that may have come out as NaN."""


class Machine(TypedDict):
    processor: str
    cores: Count
    system: str
    device: str
    threads: Count


class _Dataset(TypedDict):
    fingerprint: str
    episodes: Count
    origin: dict[str, Any]


class TrainingData(_Dataset):
    parts: NotRequired[dict[str, _Dataset]]


class Validation(TypedDict, total=False):
    losses: dict[str, Figure]
    latent_spread: Figure
    latent_rank: Figure
    collapsed: bool
    state_r2: dict[str, Figure | None]


class StageTotals(TypedDict):
    steps_done: NotRequired[Count]
    frames_encoded: Count
    seconds: NotRequired[Amount]


class Training(TypedDict):
    preset: str
    seed: int
    dataset: TrainingData
    precision: str
    hardware: Machine
    steps: Count
    steps_done: Count
    frames_encoded: Count
    seconds: Amount
    processor_seconds: Amount
    validation: dict[str, Validation]
    stages: NotRequired[dict[str, StageTotals]]
