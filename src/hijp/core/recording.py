"""How a log's own pictures and angles differ from the stored ones, which a controller must undo at its edge."""

from dataclasses import dataclass

from hijp.core.errors import HijpError


@dataclass(frozen=True)
class LoggedPosition:
    """The column in which the robot reports its position. It may hold more values than the actions have."""

    key: str
    width: int
    order: list[int]
    """For each action dimension, where the column holds its position."""
    names: list[str]
    """Of the column's values, in its own order, or empty."""

    def __post_init__(self) -> None:
        if not all(0 <= place < self.width for place in self.order) or len(self.names) not in (0, self.width):
            raise HijpError(f"The order or the names of the position {self.key} do not fit its {self.width} values.")


@dataclass(frozen=True)
class Wrap:
    """An angle (one action dimension) or a rotation vector (three) that jumps by a turn in the log."""

    dimensions: list[int]
    turn: float
    centre: list[float]
    """Of the stored values."""
    logged_centre: list[float] | None
    """The log's actions lie within half a turn of this, as of 0 for ±180°. None if they keep to no such range."""

    def __post_init__(self) -> None:
        sizes = {len(self.dimensions), len(self.centre), len(self.logged_centre or self.centre)}
        if sizes not in ({1}, {3}) or self.turn <= 0:
            raise HijpError(f"The wrap of dimensions {self.dimensions} needs a positive turn and a centre for each.")


@dataclass(frozen=True)
class Crop:
    """The part of a camera's picture that is kept, in the pixels of the whole picture."""

    left: int
    top: int
    width: int
    height: int
    whole_width: int
    whole_height: int

    def __post_init__(self) -> None:
        spans = (self.left, self.width, self.whole_width), (self.top, self.height, self.whole_height)
        if not all(0 <= start < start + size <= whole for start, size, whole in spans):
            raise HijpError(
                f"The crop {self.left},{self.top},{self.width},{self.height} does not lie within the picture, which "
                f"is {self.whole_width} wide and {self.whole_height} high. Give LEFT,TOP,WIDTH,HEIGHT in its pixels."
            )
