"""The encoder f: a trunk, and for each camera a readout of where things are and of how strange the picture is."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.encoders.palette import Palette
from hijp.encoders.projection import Projection
from hijp.encoders.teacher import CELLS, Teacher, sharpened
from hijp.encoders.trunks import ARCHITECTURES
from hijp.nets.base import FrameEncoder
from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import shape_features

_VALUES_A_KEYPOINT, _VALUES_A_COLOUR = 3, 10
_NO_COLOUR, _LEAST_VARIANCE = 1e-4, 0.01  # Where a colour is absent, its keypoint looks at every cell.
_CALIBRATION_FRAMES = 64
_FIRST_CELL_DEVIATION, _FIRST_LOGIT_DEVIATION = 0.5, 1.5
_PLACE_GAIN, _SIZE_GAIN, _SKEW_GAIN = 2 / 3, 3.0, 0.5  # They bring these to about the size of standardised readings.
_FAINTEST_LOGIT = -40.0  # Fainter ones give denormal numbers, on which processors crawl.
_ODD_CHANNELS, _ODD_WIDTH, _ODD_AXES = 16, 64, 8


def as_pixels(frames: Tensor, cameras: int) -> Tensor:
    """Frames (N, V·H, W, 3) from 0 to 255, as each camera's pixels (N·V, 3, H, W) from 0 to 1."""
    return frames.reshape(-1, frames.shape[1] // cameras, frames.shape[2], 3).permute(0, 3, 1, 2).float() / 255


class Readout(nn.Module):
    """A spatial softmax. Each keypoint has a place (x, y), and a blur that is large if nothing matched it well.

    Some keypoints look only among the cells of one colour. Those also give that colour's area, and its stretch
    and skew, which turn with an object.
    """

    def __init__(self, channels: tuple[int, ...], width: int, keypoints: int, colours: int) -> None:
        super().__init__()
        self.size = keypoints * _VALUES_A_KEYPOINT + colours * _VALUES_A_COLOUR
        self.palette = Palette(colours)
        self.narrow = nn.ModuleList(nn.Linear(count, width) for count in channels)
        self.mix = nn.Conv2d(width, width, 3, padding=1)
        self.maps = nn.Linear(width, colours + keypoints, bias=False)
        self.odd_cells = nn.Linear(channels[-1], _ODD_CHANNELS)
        self.oddities = ResidualMlp(2 * _ODD_CHANNELS + self.size, _ODD_WIDTH, 1, _ODD_AXES)

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Feature maps (N, h, w, C), and last the colour maps, to keypoints (N, size) and strangeness (N,).

        Strangeness is near 0 for a usual picture.
        """
        *features, colours = features
        logits = self._logits(features)
        with torch.autocast(logits.device.type, enabled=False):
            keypoints = _soft_argmax(logits.float(), colours.float())
        odd_cells = self.odd_cells(features[-1]).relu().flatten(1, 2)
        pooled = [odd_cells.mean(1), odd_cells.amax(1), keypoints.detach()]
        return keypoints, self.oddities(torch.cat(pooled, 1)).square().sum(1)

    @torch.no_grad()
    def calibrate(self, features: list[Tensor]) -> None:
        """Start with sharp maps. Flat ones put every keypoint in the middle, where the other networks learn nothing."""
        *features, colours = features
        for narrow, maps in zip(self.narrow, features, strict=True):
            deviation, mean = torch.std_mean(narrow(maps), (0, 1, 2))
            gain = _FIRST_CELL_DEVIATION / deviation.mean().clamp(min=1e-3)
            narrow.get_parameter("weight").mul_(gain)
            narrow.get_parameter("bias").sub_(mean).mul_(gain)
        self.maps.weight.mul_(_FIRST_LOGIT_DEVIATION / self._logits(features).std((1, 2)).mean().clamp(min=1e-3))
        self.maps.weight[: colours.shape[-1]] = 0

    def _logits(self, features: list[Tensor]) -> Tensor:
        """(N, h, w, K), at the finest map's cells."""
        cells, *coarser = (narrow(maps).permute(0, 3, 1, 2) for narrow, maps in zip(self.narrow, features, strict=True))
        for maps in coarser:
            cells = cells + F.interpolate(maps, cells.shape[2:])
        cells = cells.relu()
        return self.maps((cells + self.mix(cells).relu_()).permute(0, 2, 3, 1))


def _soft_argmax(logits: Tensor, colours: Tensor) -> Tensor:
    """Logits (N, h, w, K) to keypoints. The first few maps are weighted by `colours` (N, h, w, fewer than K)."""
    height, width, count = map(int, colours.shape[1:])
    rows, columns = (torch.linspace(-1, 1, side, device=logits.device) for side in (height, width))
    x, y = columns.repeat(height), rows[:, None].repeat(1, width).flatten()
    logits, prior = logits.flatten(1, 2), F.pad(colours.flatten(1, 2), (0, int(logits.shape[3]) - count), value=1.0)
    weights = (logits - logits.detach().amax(1, keepdim=True)).clamp(min=_FAINTEST_LOGIT).exp() * (prior + _NO_COLOUR)
    sums = (torch.stack([y**j * x**i for j in range(4) for i in range(4)]) @ weights).transpose(1, 2)
    moments = shape_features(sums / sums[..., :1], _LEAST_VARIANCE).transpose(1, 2)
    places, stretches, skews, blurs = moments.split([2, 2, 4, 1], 1)
    sizes = _SIZE_GAIN * colours.mean((1, 2)).sqrt()
    parts = [_PLACE_GAIN * places, blurs, sizes, stretches[..., :count], _SKEW_GAIN * skews[..., :count]]
    return torch.cat([part.flatten(1) for part in parts], 1)


class KeypointEncoder(FrameEncoder):
    """The latent is the scene, and then the robot's readings as far as the pictures show them.

    The scene is every camera's keypoints. With a `projected_size` it is their projection, after any object state.
    """

    strangeness_limit: Tensor
    traceable = judges_frames = takes_fewer_cameras = True

    def __init__(
        self,
        trunk: str,
        architecture: str,
        cameras: int,
        width: int,
        keypoints: int,
        colours: int,
        readings: int,
        projected_size: int = 0,
        object_size: int = 0,
        chunk_size: int = 0,
    ) -> None:
        super().__init__()
        self.trunk, self._trunk_name = ARCHITECTURES[architecture](), trunk
        self.readouts = nn.ModuleList(
            readouts := [Readout(self.trunk.channels, width, keypoints, colours) for _ in range(cameras)]
        )
        self._readouts, keypoint_size = readouts, cameras * readouts[0].size
        self.scene_size = object_size + (projected_size or keypoint_size)
        self.latent_size = self.scene_size + readings
        self.proprioception = ResidualMlp(keypoint_size, 4 * width, 1, readings) if readings else None
        self.projection = Projection(cameras, readouts[0].size, self.scene_size) if projected_size else None
        self.teacher = Teacher(cameras * colours, projected_size, object_size, chunk_size) if projected_size else None
        self.register_buffer("strangeness_limit", torch.tensor(1.0))

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        self.trunk.load(self._trunk_name)
        cameras = len(self.readouts)
        pixels = as_pixels(frames[:: -(-len(frames) // _CALIBRATION_FRAMES)], cameras)
        height, width = self.trunk(pixels[:1])[0].shape[2:]
        for camera, readout in enumerate(self._readouts):
            readout.palette.calibrate(pixels[camera::cameras], (height, width))
        features = self.features(pixels)
        for readout, own in self._by_camera(features):
            readout.calibrate(own)
        if self.projection and self.teacher:
            self.teacher.calibrate(self.colour_maps(as_pixels(frames, cameras)))
            self.projection.calibrate(self.read(self.features(pixels))[0])

    def colour_maps(self, pixels: Tensor) -> Tensor:
        """Pixels (N·V, 3, H, W) to the maps (N, V·C, h, w) that a `Teacher` reads."""
        cameras = len(self.readouts)
        maps = [readout.palette(pixels[camera::cameras], CELLS) for camera, readout in enumerate(self._readouts)]
        return torch.cat(maps, 3).permute(0, 3, 1, 2)

    def features(self, pixels: Tensor) -> list[Tensor]:
        """Pixels (N·V, 3, H, W) to the trunk's maps (N, h, w, C) and the colour maps, for one camera after another."""
        cameras, features = len(self.readouts), self.trunk(pixels.contiguous(memory_format=torch.channels_last))
        cells, found = (int(features[0].shape[2]), int(features[0].shape[3])), []
        for camera, readout in enumerate(self._readouts):
            found += [maps.permute(0, 2, 3, 1)[camera::cameras] for maps in features]
            colours = readout.palette(pixels[camera::cameras], cells)
            if self.teacher:
                colours = sharpened(colours, self.teacher.peaks.chunk(cameras)[camera])
            found.append(colours)
        return found

    def read(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Those feature maps to keypoints (N, V, K) and each picture's strangeness (N, V)."""
        keypoints, strangeness = zip(*(readout(own) for readout, own in self._by_camera(features)), strict=True)
        return torch.stack(keypoints, 1), torch.stack(strangeness, 1)

    def latents(self, keypoints: Tensor, shown: Tensor | None = None) -> Tensor:
        """Keypoints (N, V, K) to latents (N, D), from the cameras that are `shown` (N, V)."""
        flat = (keypoints if shown is None else keypoints * shown[..., None]).flatten(1)
        parts = [self.projection(keypoints, shown) if self.projection else flat]
        if self.proprioception:
            parts.append(self.proprioception(flat))
        return torch.cat(parts, 1)

    def look(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """A black picture stands for a camera that a goal leaves out."""
        pixels = as_pixels(frames, len(self.readouts))
        keypoints, strangeness = self.read(self.features(pixels))
        shown = pixels.mean((1, 2, 3)).reshape(-1, len(self.readouts)) > 0
        return self.latents(keypoints, shown), strangeness.amax(1) / self.strangeness_limit

    def forward(self, frames: Tensor) -> Tensor:
        return self.look(frames)[0]

    def _by_camera(self, features: list[Tensor]) -> list[tuple[Readout, list[Tensor]]]:
        count = len(self.trunk.channels) + 1
        return [(readout, features[count * camera :][:count]) for camera, readout in enumerate(self._readouts)]
