from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from hijp import HijpError
from hijp.core.settings import with_changes
from hijp.methods.hijp import HijpConfig


@dataclass(frozen=True)
class Inner:
    width: int = 1
    gain: float = 1.0


@dataclass(frozen=True)
class Own(HijpConfig):
    bias: float = 0.0
    cap: int | None = 3
    order: Literal[1, 2] = 1
    inner: Inner = Inner()
    table: dict[str, float] = field(default_factory=dict)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("encoder_channels", "1,2", (1, 2)),
        ("encoder_channels", "8", (8,)),
        ("encoder_channels", "", ()),
        ("encoder_channels", np.array([4, 5]), (4, 5)),
        ("steps", "1e3", 1000),
        ("steps", np.int64(7), 7),
        ("learning_rate", 1, 1.0),
        ("fine_tune", "True", True),
        ("pretrained", Path("a"), "a"),
        ("pretrained", "none", "none"),
        ("bias", "-0.5", -0.5),
        ("cap", "None", None),
        ("order", "2", 2),
        ("inner", {"width": "4"}, Inner(4)),
        ("inner.gain", "-2", Inner(1, -2.0)),
        ("table", '{"a": -1}', {"a": -1.0}),
    ],
)
def test_a_setting_takes_its_declared_type_and_survives_storage(name, given, expected):
    config = with_changes(Own(), {name: given})
    found = getattr(config, name.partition(".")[0])
    assert (found, type(found)) == (expected, type(expected))
    assert with_changes(Own(), asdict(config)) == config


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("weight_decay", -1),
        ("encoder_channels", "4,-4"),
        ("blocks", 0),
        ("blocks", "65"),
        ("still_levels", 255.5),
        ("steps", True),
        ("steps", "true"),
        ("steps", None),
        ("bias", "inf"),
        ("bias", 10**400),
        ("inner", {"widht": 1}),
        ("inner", 3),
        ("steps.more", 1),
    ],
)
def test_a_wrong_setting_is_named(name, given):
    with pytest.raises(HijpError, match="setting"):
        with_changes(Own(), {name: given})
