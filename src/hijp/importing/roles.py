"""Which columns of a log are the actions, the states, the robot's position and its other readings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hijp.importing import keys
from hijp.importing.action_checks import check_other_commands
from hijp.importing.conventions import Convention
from hijp.importing.keys import Selection
from hijp.importing.positions import Position, find_position, stated_position
from hijp.importing.sample import Sample
from hijp.importing.source import Parts, Source

_EXPORTED_POSITIONS = "hijp_position"


@dataclass(frozen=True)
class Roles:
    """States that nobody asked for are kept only if they are sound."""

    cameras: list[str]
    actions: Selection
    states: Selection | None
    inputs: dict[str, Selection]
    states_required: bool
    position: Position | None = None

    @property
    def readings(self) -> Parts:
        """The numbers that need a row after the last action."""
        joints = self.position.joints if self.position else None
        selections = (self.states if self.states_required else None, joints, *self.inputs.values())
        return [part for selection in selections if selection for part in selection.parts]


def choose_roles(
    source: Source,
    episodes: Sequence[int],
    convention: Convention | None,
    cameras: list[str],
    action_key: str | None,
    state_key: str | None,
    position_key: str | None,
    input_key: str | Sequence[str] | None,
) -> Roles:
    """What the options leave open is settled by a sample of these episodes. The source is told of the choice."""

    def used(roles: Roles) -> Roles:
        source.use(cameras, roles.actions.parts, roles.readings)
        return roles

    actions, inputs = keys.choose_actions(source, action_key), keys.choose_inputs(source, input_key)
    states = None if state_key is None else keys.select(source, state_key, "--state-key")
    if convention:
        return used(Roles(cameras, actions, convention.choose_states(source, actions, states), inputs, True))
    roles = Roles(cameras, actions, states or next(iter(keys.usual_states(source)), None), inputs, states is not None)
    if position_key is None and _EXPORTED_POSITIONS in source.columns:
        position_key = _EXPORTED_POSITIONS
    if position_key is not None and position_key.lower() != "none":
        roles = replace(roles, position=Position.by_names(actions, keys.select(source, position_key, "--position-key")))
    sample, position = Sample(source, episodes, used(roles).actions), roles.position
    if action_key is None:
        check_other_commands(sample)
    if position:
        position = stated_position(sample, position)
    elif position_key is None:
        position = find_position(sample, list(inputs.values()))
    return roles if position == roles.position else used(replace(roles, position=position))
