"""The layout of TwoRoom, in arena pixels. The y axis points down the picture."""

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
