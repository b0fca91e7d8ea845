"""Pictures as users really hold them give the same RGB, or one message."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from hijp import HijpError
from hijp.core.images import as_frames, read_image

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)
RGB = np.dstack([GREY // 2 + 60, 180 - GREY // 2, np.full_like(GREY, 100)])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((f"a.{suffix}", GREY.astype("u2") * 257) for suffix in ("png", "pgm", "tif")),
        ("a.tif", GREY.astype("f4") / 255),
        ("a.tif", GREY.astype("f4")),
        ("a.tif", GREY.astype("i4")),
    ],
)
def test_deep_grey_is_scaled(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.dstack([GREY] * 3))


@pytest.mark.parametrize("values", [GREY.astype("u2") * 8, GREY / 50, GREY - 9.0, GREY * np.nan, GREY * 9.0])
def test_an_unknown_white_is_refused(values):
    with pytest.raises(HijpError, match="not clear what white is"):
        as_frames(Image.fromarray(values), "goal")


@pytest.mark.parametrize("mode", ["YCbCr", "HSV", "CMYK", "LAB", "RGBA"])
def test_other_colour_spaces_are_converted(mode):
    image = Image.fromarray(RGB).convert(mode)
    np.testing.assert_allclose(as_frames([image, image], "goal")[1], RGB, atol=8)


def test_a_picture_stored_rotated_is_turned_upright(tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        np.testing.assert_array_equal([as_frames(image, "goal")[0], read_image(tmp_path / "a.png")], [RGB, RGB])
