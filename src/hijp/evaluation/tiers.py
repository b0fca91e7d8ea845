"""Difficulty tiers: how far ahead the goal lies, and how many steps a planner may take."""

from dataclasses import dataclass

from hijp.core.errors import HijpError, check_range


@dataclass(frozen=True)
class Tier:
    name: str
    goal_offset_steps: int | None  # None where the goal is drawn apart from the start
    budget_steps: int


TIERS = {
    tier.name: tier
    for tier in (Tier("easy", 10, 25), Tier("default", 25, 50), Tier("hard", 50, 100), Tier("extreme", 75, 100))
}


def tier_named(name: str | int) -> Tier:
    """One of the four tiers, or for a number K, the goal offset K with a budget of 2K."""
    if name in TIERS:
        return TIERS[str(name)]
    if not str(name).isdecimal():
        raise HijpError(f"Unknown tier {name!r}. Choose from: {', '.join(TIERS)}, or give a goal offset in steps.")
    check_range("A goal offset", int(name), 1, 100_000)
    return Tier(str(int(name)), int(name), 2 * int(name))
