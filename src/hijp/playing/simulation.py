"""A controller in its simulator. The page keeps the clock, so a page that is closed or hidden costs nothing."""

import time
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from hijp.core.errors import look_up
from hijp.core.images import picture_address
from hijp.core.progress import log
from hijp.evaluation.disturbances import Camera
from hijp.evaluation.evaluate import task_of
from hijp.evaluation.timed_controller import TimedController
from hijp.model.model import Model
from hijp.playing.attempt import Attempt
from hijp.playing.examples import Examples
from hijp.playing.messages import Answer, Choices, Number, describe

VIEW_PX, _FILM_PX = 448, 160
_STEP_SECONDS = 0.1
_PATIENCE_S = 0.05  # After this long on one frame, the simulation falls behind the clock.

Share = Annotated[float, Field(ge=-1, le=1)]


class Drag(BaseModel, extra="forbid", strict=True):
    picture: Literal["scene", "goal"]
    handle: str
    x: Share
    y: Share
    held: bool = False
    relative: bool = False
    """Whether x and y count from the handle's present place, which the page may not know yet."""


class Request(Choices):
    problem: Number = 0
    restart: Number = 0
    """A new number puts the scene back at the problem's start, and keeps the goal."""
    seconds: Annotated[float, Field(ge=0, le=10)] = 0
    """How much simulated time to let pass. With none, the run is paused."""
    drags: Annotated[tuple[Drag, ...], Field(max_length=16)] = ()


class SimulationStage:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.seed, self.task = model, seed, task_of(model)
        log.info(f"Making example episodes of {self.task.name}.")
        self.examples = Examples(self.task, model, seed)
        self.step_seconds = self.task.step_seconds or _STEP_SECONDS
        self.about = describe(model) | {
            "kind": "simulation",
            "task": self.task.name,
            "caption": self.task.caption,
            "step_seconds": self.step_seconds,
            "has_handles": self.examples.has_handles,
            "blends": self.task.step_seconds is not None,
            "examples": len(self.examples.states),
        }
        self.visit()(Request(planner=model.default_planner).model_dump_json())  # Trace the graphs before anyone waits.

    def visit(self) -> Callable[[str | bytes], Answer]:
        return _Run(self).answer


class _Run:
    """One page's simulator and controller. An answer holds only the parts of the page that have changed."""

    _goal: np.ndarray
    _timed: TimedController
    _attempt: Attempt

    def __init__(self, stage: SimulationStage) -> None:
        self._stage, self._task, self._examples = stage, stage.task, stage.examples
        self._last: Request | None = None
        self._news: Answer = {}
        self._is_goal_new = self._is_plan_stale = False

    def answer(self, message: str | bytes) -> Answer:
        request = Request.read(message, self._stage.model)
        self._choose(request)
        for drag in request.drags:
            self._drag(drag)
        held = {drag.picture for drag in request.drags if drag.held}
        may_plan = not held or self._timed.is_quick
        if self._is_goal_new and may_plan:
            self._timed.controller.set_goal(self._goal_seen)
            self._is_goal_new = False
        if request.seconds and "scene" not in held:
            self._advance(request.seconds)
        elif self._is_plan_stale and may_plan:
            self._show(self._preview(request.planner))
        news, self._news = self._news, {}
        return news | {"scene": self._view(self._shown), "progress": self._progress()}

    def _choose(self, request: Request) -> None:
        def changed(*names: str) -> bool:
            return self._last is None or any(getattr(request, name) != getattr(self._last, name) for name in names)

        stage, problems = self._stage, self._examples.problems
        start, goal = problems[request.problem % len(problems)]
        if changed("disturbance", "draw"):
            self._cameras = {
                role: Camera(request.disturbance, self._examples.background, stage.seed, request.draw, role)
                for role in ("scene", "goal")
                if request.disturbance
            }
        if changed("problem", "restart"):
            self._simulator, self._steps = self._task.simulator(1), 0
            self._place(start)
        if changed("problem", "restart", "disturbance", "draw"):
            self._aim(goal if changed("problem") else self._goal)
            self._look()
        if changed("problem", "restart", "planner"):
            self._timed = TimedController(stage.model, request.planner, self._goal_seen, stage.seed)
            self._is_goal_new, self._is_plan_stale, self._attempt = False, True, Attempt(self._is_at_goal)
        self._last = request

    def _drag(self, drag: Drag) -> None:
        state, move = (self._shown, self._place) if drag.picture == "scene" else (self._goal, self._aim)
        origin = look_up(self._examples.handles(state), drag.handle, "handle") if drag.relative else 0
        move(self._examples.drag(state, drag.handle, np.add(origin, [drag.x, drag.y]).clip(0, 1)))
        self._attempt = Attempt(self._is_at_goal)

    def _place(self, state: np.ndarray) -> None:
        """The controller is not told: it finds out from its pictures."""
        self._simulator.restore(state[None])
        self._before = self._state = state
        self._share, self._is_plan_stale = 1.0, True
        self._look()

    def _aim(self, goal: np.ndarray) -> None:
        self._goal, self._goal_seen = goal, self._seen_by("goal", goal)
        self._is_goal_new = self._is_plan_stale = True
        self._news |= {"goal": self._view(goal), "goal_seen": picture_address(self._goal_seen, "png")}

    def _advance(self, seconds: float) -> None:
        self._share += seconds / self._stage.step_seconds
        started = time.perf_counter()
        while self._share > 1:
            self._step()
            self._share = self._share - 1 if time.perf_counter() - started < _PATIENCE_S else min(self._share - 1, 1)

    def _step(self) -> None:
        plans = self._timed.controller.will_replan
        action = self._timed(self._seen)
        self._before, self._state = self._state, self._simulator.step(action[None])[0]
        self._steps += 1
        self._look()
        self._news["signals"] = self._timed.signals()
        if plans:
            self._show(self._timed)
        self._attempt.note_step(self._is_at_goal, self._examples.distances(self._state, self._goal))

    def _preview(self, planner: str) -> TimedController:
        """While time stands still, a spare controller shows what would be planned."""
        spare = TimedController(self._stage.model, planner, self._goal_seen, self._stage.seed)
        spare(self._seen)
        return spare

    def _show(self, timed: TimedController) -> None:
        self._news |= {"signals": timed.signals(), "film": [], "trail": []}
        self._is_plan_stale = False
        if timed.plan.latents is not None:
            states = self._examples.states_of(timed.plan.latents)
            self._news["film"] = list(map(picture_address, self._task.render(states, _FILM_PX)))
            self._news["trail"] = list(map(self._examples.handles, states)) if self._examples.has_handles else []

    def _look(self) -> None:
        self._seen = self._seen_by("scene", self._state)
        self._news["scene_seen"] = picture_address(self._seen, "png")

    def _seen_by(self, role: str, state: np.ndarray) -> np.ndarray:
        picture = self._task.render(state[None])[0]
        return self._cameras[role](picture, self._steps) if self._cameras else picture

    def _view(self, state: np.ndarray) -> Answer:
        picture = self._task.render(state[None], VIEW_PX)[0]
        return {"picture": picture_address(picture), "handles": self._examples.handles(state)}

    def _progress(self) -> Answer:
        attempt, at_goal, remark = self._attempt, self._is_at_goal, None
        if at_goal:
            remark = self._task.caveat(self._state, self._goal)
        elif attempt.stuck_steps:
            remark = self._task.describe_miss(self._state, self._goal)
            remark += " The controller wrongly believes that it has arrived." if self._timed.controller.reached else ""
        return {
            "steps": self._steps,
            "trying_steps": attempt.steps,
            "at_goal": at_goal,
            "reached_after": attempt.reached_after,
            "stuck_steps": attempt.stuck_steps,
            "caveat": remark,
        }

    @property
    def _is_at_goal(self) -> bool:
        return bool(self._task.success(self._state[None], self._goal[None])[0])

    @property
    def _shown(self) -> np.ndarray:
        return self._examples.between(self._before, self._state, self._share)
