"""Matching a dataset's streams, by name, with those of another dataset or of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.recording import Crop
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.data.layout import METADATA, Metadata

_RATE_RATIO, _CROP_SHARE = 1.05, 0.01


@dataclass(frozen=True)
class Order:
    """Which of a dataset's own cameras and columns comes at each wanted place. Positions go as the joints do."""

    cameras: list[int]
    joints: list[int]
    inputs: list[int]

    @property
    def changes_nothing(self) -> bool:
        return all(order == sorted(order) for order in (self.cameras, self.joints, self.inputs))


def match(dataset: Dataset, wanted: Metadata, whose: str) -> Order:
    """Refuse a dataset with other streams than `whose`. What either side leaves unnamed goes by its place."""
    own = dataset.metadata

    def require(what: str, found: object, expected: object, remedy: str = "Use logs of the same robot") -> None:
        if found != expected:
            raise HijpError(
                f"{dataset.folder} differs from {whose} in its {what}: {found} against {expected}. {remedy}."
            )

    def places(what: str, found: Sequence[str], expected: Sequence[str], flag: str = "") -> list[int]:
        if list(found) == list(expected):
            return list(range(len(found)))
        lacking, extra = ([name for name in a if name not in b] for a, b in ((expected, found), (found, expected)))
        if lacking or extra:
            faults = (
                f"{verb} {', '.join(map(repr, names))}"
                for verb, names in (("lacks", lacking), ("adds", extra))
                if names
            )
            remedy = f"Import both with the same {flag}" if flag else "Use logs of the same robot"
            raise HijpError(
                f"{dataset.folder} differs from {whose} in its {what}: it {' and '.join(faults)}. "
                f"{remedy}, or if only a name differs, change it in {dataset.folder / METADATA}."
            )
        if len(set(found)) < max(len(found), len(expected)):
            require(what, list(found), list(expected), "Names that repeat must come in the same order")
        return list(map(found.index, expected))

    def columns(what: str, sizes: tuple[int, int], found: list[str], expected: list[str], flag: str = "") -> list[int]:
        if found and expected:
            return places(what, found, expected, flag)
        if sizes[0] != sizes[1]:
            require(what, found or f"{sizes[0]} unnamed", expected or f"{sizes[1]} unnamed")
        return list(range(sizes[0]))

    cameras = columns("cameras", (own.camera_count, wanted.camera_count), own.cameras, wanted.cameras, "--camera")
    joints = columns("joints", (own.action_size, wanted.action_size), own.action_names, wanted.action_names)
    require("picture size", own.picture_shape, wanted.picture_shape, "Import both with the same --image-size")
    require("chunk length", own.chunk_steps, wanted.chunk_steps, "Import both with the same --chunk-steps")
    has_position = ("present" if side.position_size else "absent" for side in (own, wanted))
    require("position", next(has_position), next(has_position), "Import both with the same --position-key")
    if own.rate_hz and wanted.rate_hz and not 1 / _RATE_RATIO <= own.rate_hz / wanted.rate_hz <= _RATE_RATIO:
        require("steps a second", own.rate_hz, wanted.rate_hz, "A model runs at one rate, so use logs of that rate")
    if own.speeds and wanted.speeds:
        require("speeds", [own.speeds[joint] for joint in joints], wanted.speeds, "Import both with the same --speeds")
    places("inputs", list(own.inputs), list(wanted.inputs), "--input-key")
    firsts, inputs = dict(zip(own.inputs, accumulate(own.inputs.values(), initial=0), strict=False)), []
    for key, width in wanted.inputs.items():
        found, expected = (side.input_names.get(key, []) for side in (own, wanted))
        inputs += [firsts[key] + i for i in columns(f"values of {key}", (own.inputs[key], width), found, expected)]
    return Order(cameras, joints, inputs)


def check_crops(dataset: Dataset, crops: Mapping[str, Crop], whose: str) -> None:
    """Refuse a dataset that keeps other parts of the cameras' pictures, since a controller crops in only one way."""

    def shares(crop: Crop | None) -> np.ndarray:
        if crop is None:
            return np.array([0, 0, 1, 1])
        return np.divide([crop.left, crop.top, crop.width, crop.height], [crop.whole_width, crop.whole_height] * 2)

    for camera in dataset.metadata.crops | dict(crops):
        if np.abs(shares(dataset.metadata.crops.get(camera)) - shares(crops.get(camera))).max() > _CROP_SHARE:
            raise HijpError(
                f"{dataset.folder} differs from {whose} in its crop of {camera}. Import both with the same --crop."
            )


def completed_by(wanted: Metadata, own: Metadata, order: Order) -> Metadata:
    """`wanted`, with the names and other facts that it lacks taken from a dataset that matches it in this order."""
    wraps = [replace(wrap, dimensions=list(map(order.joints.index, wrap.dimensions))) for wrap in own.wraps]
    wrapped = {dimension for wrap in wanted.wraps for dimension in wrap.dimensions}
    return replace(
        wanted,
        rate_hz=wanted.rate_hz or own.rate_hz,
        speeds=wanted.speeds or (own.speeds and [own.speeds[joint] for joint in order.joints]),
        wraps=wanted.wraps + [wrap for wrap in wraps if wrapped.isdisjoint(wrap.dimensions)],
        crops=own.crops,
        cameras=wanted.cameras or own.cameras,
        action_names=wanted.action_names or own.action_names,
        input_names=wanted.input_names
        | {key: names for key, names in own.input_names.items() if names and not wanted.input_names.get(key)},
    )


def streams_of(spec: DataSpec, rest: Metadata) -> Metadata:
    """A dataset's metadata as it would be with a model's streams."""
    return replace(
        rest,
        image_size=spec.image_size,
        cameras=spec.cameras,
        chunk_steps=spec.actions.chunk_steps,
        frame_stride_steps=1,
        action_size=spec.actions.size,
        action_names=spec.actions.names,
        position_size=spec.actions.size if spec.actions.relative else 0,
        inputs={reading.name: len(reading.mean) for reading in spec.inputs},
        input_names={reading.name: reading.names for reading in spec.inputs},
        **conventions_of(spec),
    )


def conventions_of(spec: DataSpec) -> dict[str, Any]:
    """The fields of `Metadata` that a model imposes on a dataset. Crops and speeds are left for the dataset to give."""
    imposed = {"rate_hz": spec.rate_hz, "wraps": spec.wraps, "logged_position": spec.logged_position}
    return imposed | {"crops": {}, "speeds": None}
