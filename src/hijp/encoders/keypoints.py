"""The encoder f: a trunk, and for each camera a readout of where things are and of how strange the picture is."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.encoders.trunks import ARCHITECTURES
from hijp.nets.base import FrameEncoder
from hijp.nets.mlp import ResidualMlp

VALUES_A_KEYPOINT = 3
_CALIBRATION_FRAMES = 32
_FIRST_CELL_DEVIATION, _FIRST_LOGIT_DEVIATION = 0.5, 1.5
_PLACE_GAIN = 2.0  # It brings places to about the deviation of standardised readings.
_FAINTEST_LOGIT = -40.0  # Fainter ones give denormal numbers, on which processors crawl.
_ODD_CHANNELS, _ODD_WIDTH, _ODD_AXES = 16, 64, 8


def as_pixels(frames: Tensor, cameras: int) -> Tensor:
    """Frames (N, V·H, W, 3) from 0 to 255, as each camera's pixels (N·V, 3, H, W) from 0 to 1."""
    return frames.reshape(-1, frames.shape[1] // cameras, frames.shape[2], 3).permute(0, 3, 1, 2).float() / 255


class Readout(nn.Module):
    """A spatial softmax. Each keypoint has a place (x, y), and a blur that is large if nothing matched it well."""

    def __init__(self, channels: tuple[int, ...], width: int, keypoints: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(nn.Linear(count, width) for count in channels)
        self.mix, self.maps = nn.Conv2d(width, width, 3, padding=1), nn.Linear(width, keypoints, bias=False)
        self.odd_cells = nn.Linear(channels[-1], _ODD_CHANNELS)
        self.oddities = ResidualMlp(2 * _ODD_CHANNELS + keypoints * VALUES_A_KEYPOINT, _ODD_WIDTH, 1, _ODD_AXES)

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Feature maps (N, h, w, C) to keypoints (N, 3K) and strangeness (N,), which is near 0 for a usual picture."""
        logits = self._logits(features)
        with torch.autocast(logits.device.type, enabled=False):
            keypoints = _soft_argmax(logits.float())
        odd_cells = self.odd_cells(features[-1]).relu().flatten(1, 2)
        pooled = [odd_cells.mean(1), odd_cells.amax(1), keypoints.detach()]
        return keypoints, self.oddities(torch.cat(pooled, 1)).square().sum(1)

    @torch.no_grad()
    def calibrate(self, features: list[Tensor]) -> None:
        """Start with sharp maps. Flat ones put every keypoint in the middle, where the other networks learn nothing."""
        for narrow, maps in zip(self.narrow, features, strict=True):
            deviation, mean = torch.std_mean(narrow(maps), (0, 1, 2))
            gain = _FIRST_CELL_DEVIATION / deviation.mean().clamp(min=1e-3)
            narrow.get_parameter("weight").mul_(gain)
            narrow.get_parameter("bias").sub_(mean).mul_(gain)
        self.maps.weight.mul_(_FIRST_LOGIT_DEVIATION / self._logits(features).std((1, 2)).mean().clamp(min=1e-3))

    def _logits(self, features: list[Tensor]) -> Tensor:
        """(N, h, w, K), at the finest map's cells."""
        cells, *coarser = (narrow(maps).permute(0, 3, 1, 2) for narrow, maps in zip(self.narrow, features, strict=True))
        for maps in coarser:
            cells = cells + F.interpolate(maps, cells.shape[2:])
        cells = cells.relu()
        return self.maps((cells + self.mix(cells).relu_()).permute(0, 2, 3, 1))


def _soft_argmax(logits: Tensor) -> Tensor:
    """Maps (N, h, w, K) to each one's mean x, mean y and deviation about them (N, 3K)."""
    height, width = map(int, logits.shape[1:3])
    rows, columns = (torch.linspace(-1, 1, count, device=logits.device) for count in (height, width))
    x, y = columns.repeat(height), rows[:, None].repeat(1, width).flatten()
    logits = logits.flatten(1, 2)
    weights = (logits - logits.detach().amax(1, keepdim=True)).clamp(min=_FAINTEST_LOGIT).exp()
    mass, x, y, squares = (torch.stack([torch.ones_like(x), x, y, x * x + y * y]) @ weights).unbind(1)
    x, y = x / mass, y / mass
    return torch.cat([_PLACE_GAIN * x, _PLACE_GAIN * y, (squares / mass - x * x - y * y + 0.01).sqrt()], 1)


class KeypointEncoder(FrameEncoder):
    """The latent is every camera's keypoints, and then the robot's readings as far as the pictures show them."""

    strangeness_limit: Tensor
    traceable = judges_frames = takes_fewer_cameras = True

    def __init__(self, trunk: str, architecture: str, cameras: int, width: int, keypoints: int, readings: int) -> None:
        super().__init__()
        self.trunk, self._trunk_name = ARCHITECTURES[architecture](), trunk
        self.readouts = nn.ModuleList(Readout(self.trunk.channels, width, keypoints) for _ in range(cameras))
        self.keypoint_size = cameras * keypoints * VALUES_A_KEYPOINT
        self.latent_size = self.keypoint_size + readings
        self.proprioception = ResidualMlp(self.keypoint_size, 4 * width, 1, readings) if readings else None
        self.register_buffer("strangeness_limit", torch.tensor(1.0))

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        self.trunk.load(self._trunk_name)
        features = self.features(as_pixels(frames[:_CALIBRATION_FRAMES], len(self.readouts)))
        for readout, own in self._by_camera(features):
            readout.calibrate(own)

    def features(self, pixels: Tensor) -> list[Tensor]:
        """Pixels (N·V, 3, H, W) to the trunk's feature maps (N, h, w, C): the first camera's, then the next one's."""
        cameras, features = len(self.readouts), self.trunk(pixels.contiguous(memory_format=torch.channels_last))
        return [maps.permute(0, 2, 3, 1)[camera::cameras] for camera in range(cameras) for maps in features]

    def read(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Those feature maps to keypoints (N, V, 3K) and each picture's strangeness (N, V)."""
        keypoints, strangeness = zip(*(readout(own) for readout, own in self._by_camera(features)), strict=True)
        return torch.stack(keypoints, 1), torch.stack(strangeness, 1)

    def latents(self, keypoints: Tensor, shown: Tensor | None = None) -> Tensor:
        """Keypoints (N, V, 3K) to latents (N, D), from the cameras that are `shown` (N, V)."""
        keypoints = (keypoints if shown is None else keypoints * shown[..., None]).flatten(1)
        return keypoints if self.proprioception is None else torch.cat([keypoints, self.proprioception(keypoints)], 1)

    def look(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """A black picture stands for a camera that a goal leaves out."""
        pixels = as_pixels(frames, len(self.readouts))
        keypoints, strangeness = self.read(self.features(pixels))
        shown = pixels.mean((1, 2, 3)).reshape(-1, len(self.readouts)) > 0
        return self.latents(keypoints, shown), strangeness.amax(1) / self.strangeness_limit

    def forward(self, frames: Tensor) -> Tensor:
        return self.look(frames)[0]

    def _by_camera(self, features: list[Tensor]) -> list[tuple[Readout, list[Tensor]]]:
        count = len(self.trunk.channels)
        return [(readout, features[count * camera :][:count]) for camera, readout in enumerate(self.readouts)]  # type: ignore[misc]
