"""What the page and a model say to each other. The page sends all its choices each time, and gets one answer."""

from collections.abc import Callable
from typing import Annotated, Any, Protocol, Self

from pydantic import BaseModel, Field, ValidationError

from hijp.core.errors import HijpError, look_up
from hijp.evaluation.disturbances import KINDS
from hijp.model.model import Model
from hijp.results.labels import method_label

Answer = dict[str, Any]
Number = Annotated[int, Field(ge=0, lt=2**31)]


class Stage(Protocol):
    """What all the open pages of one model share."""

    about: Answer
    """The first message, from which a page builds itself."""

    def visit(self) -> Callable[[str | bytes], Answer]:
        """The function that answers one page's messages."""


class Choices(BaseModel, extra="forbid", strict=True):
    """What a user chooses on either kind of page."""

    planner: str
    disturbance: str | None = None
    draw: Number = 0

    @classmethod
    def read(cls, message: str | bytes, model: Model) -> Self:
        try:
            choices = cls.model_validate_json(message)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the whole"
            raise HijpError(f"A message was malformed ({place}: {fault['msg']}). Reload the page.") from error
        look_up(model.planners, choices.planner, "planner")
        if choices.disturbance is not None:
            look_up(KINDS, choices.disturbance, "disturbance")
        return choices


def describe(model: Model) -> Answer:
    return {
        "model": model.folder.resolve().name if model.folder else method_label(model.method.name),
        "method": method_label(model.method.name),
        "planners": list(model.planners),
        "disturbances": list(KINDS),
        "picture_shape": model.spec.picture_shape,
        "chunk_steps": model.spec.actions.chunk_steps,
    }
