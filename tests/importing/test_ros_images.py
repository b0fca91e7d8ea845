"""Each encoding of a picture gives the colours that were encoded."""

import cv2
import numpy as np
import pytest
from importing import bags

from hijp.importing.ros.images import to_rgb
from hijp.importing.source import EpisodeFault

COLOUR = np.full((8, 12, 3), (200, 120, 40), np.uint8)
PICTURE = np.random.default_rng(0).integers(256, size=(8, 12, 4), dtype=np.uint8)


def mosaic(pattern):
    return np.tile(COLOUR[0, 0, ["rgb".index(letter) for letter in pattern]].reshape(2, 2), (4, 6))


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("bits", "big_endian"), [(8, False), (8, True), (16, False), (16, True)])
@pytest.mark.parametrize("order", ["rgb", "bgr", "rgba", "bgra", "mono"])
def test_channels_padding_and_byte_order(order, bits, big_endian, padding):
    picture = PICTURE if bits == 8 else PICTURE.astype(np.uint16) * 251
    stored = picture[..., [0] if order == "mono" else ["rgba".index(letter) for letter in order]]
    expected = picture[..., [0, 0, 0] if order == "mono" else [0, 1, 2]]
    np.testing.assert_array_equal(to_rgb(bags.image(0, stored, f"{order}{bits}", padding, big_endian)), expected)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern):
    np.testing.assert_array_equal(to_rgb(bags.image(0, mosaic(pattern), f"bayer_{pattern}8", 4)), COLOUR)
    packed = bags.compressed(0, f"bayer_{pattern}8; png compressed ", cv2.imencode(".png", mosaic(pattern))[1])
    np.testing.assert_array_equal(to_rgb(packed), COLOUR)


@pytest.mark.parametrize(
    ("encoding", "order"), [("yuv422", "uyvy"), ("uyvy", "uyvy"), ("yuv422_yuy2", "yuyv"), ("yuyv", "yuyv")]
)
def test_yuv(encoding, order):
    levels = {"y": 132, "u": 81, "v": 169}  # The colour by BT.601.
    stored = np.tile(np.uint8([levels[letter] for letter in order]), (8, 6)).reshape(8, 12, 2)
    np.testing.assert_allclose(to_rgb(bags.image(0, stored, encoding, 8)).astype(int), COLOUR, atol=2)


@pytest.mark.parametrize(
    ("form", "given_to_opencv"),
    [
        ("jpeg", "bgr"),
        ("", "bgr"),
        ("png", "bgr"),
        ("rgb8; jpeg compressed bgr8", "bgr"),
        ("bgr8; png compressed bgr8", "bgr"),
        ("rgb8; jpeg compressed rgb8", "rgb"),
    ],
)
def test_compressed(form, given_to_opencv):
    content = cv2.imencode(".png" if "png" in form else ".jpg", COLOUR[..., :: 1 if given_to_opencv == "rgb" else -1])[
        1
    ]
    np.testing.assert_allclose(to_rgb(bags.compressed(0, form, content)).astype(int), COLOUR, atol=2)


def test_what_is_no_picture_is_named():
    short = bags.image(0, COLOUR)
    short.data = short.data[:-1]
    for message, words in (
        (short, "287 bytes"),
        (bags.image(0, COLOUR, "8UC3"), "'8UC3', which is none of: mono8"),
        (bags.compressed(0, "h264", b"\0\0\0\1" * 9), "'h264'"),
        (bags.compressed(0, "jpeg", cv2.imencode(".jpg", PICTURE[..., :3])[1][:-60]), "no whole JPEG"),
    ):
        with pytest.raises(EpisodeFault, match=words):
            to_rgb(message)
