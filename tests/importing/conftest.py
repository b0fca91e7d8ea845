import pytest
from importing import arm

import hijp


@pytest.fixture
def import_takes(tmp_path):
    """Writes takes as a log, with any `info` added to its metadata, and imports it."""

    def run(takes, names=None, info=(), **options):
        source = arm.lerobot(tmp_path / "log", takes, names, **dict(info))
        defaults = {"image_size": 16, "camera": "top", "overwrite": True}
        return hijp.import_dataset(source, tmp_path / "out", **defaults | options)

    return run
