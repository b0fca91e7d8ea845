"""TwoRoom's layout and its agent's motion, in arena pixels. The y axis points down the picture."""

ARENA_PX = 224
BORDER_PX = 14
WALL_X_PX, WALL_HALF_PX = 112, 5
DOOR_Y_PX, DOOR_HALF_PX = 49, 14
DOOR_MARGIN_PX = 1.75
AGENT_RADIUS_PX = 7
LOW_PX, HIGH_PX = BORDER_PX + AGENT_RADIUS_PX, ARENA_PX - BORDER_PX - AGENT_RADIUS_PX
"""The range of the agent's centre on each axis."""
CONTACT_PX = WALL_HALF_PX + AGENT_RADIUS_PX
"""How far the agent's centre is from the wall's middle when they touch."""
SPEED_PX, STOP_SHORT_PX = 5.0, 0.5


def move(x: float, y: float, action_x: float, action_y: float) -> tuple[float, float]:
    """The position after one step. Actions are clipped to ±1."""
    new_x = min(max(x + SPEED_PX * min(max(action_x, -1.0), 1.0), LOW_PX), HIGH_PX)
    new_y = min(max(y + SPEED_PX * min(max(action_y, -1.0), 1.0), LOW_PX), HIGH_PX)
    side = -1 if x < WALL_X_PX else 1
    touches = side * (new_x - WALL_X_PX) < CONTACT_PX
    crosses = (new_x < WALL_X_PX) != (x < WALL_X_PX)
    # Leaving the doorway sideways is blocked too: as in the published data, it puts the agent back in its room.
    if touches and (not _faces_door(new_y) or (crosses and not _faces_door(y))):
        new_x = WALL_X_PX + side * (CONTACT_PX + STOP_SHORT_PX)
    return new_x, new_y


def _faces_door(y: float) -> bool:
    return abs(y - DOOR_Y_PX) <= DOOR_HALF_PX + DOOR_MARGIN_PX
