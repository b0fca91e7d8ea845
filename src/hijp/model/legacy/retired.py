"""What every stored model that no longer trains has in common."""

from dataclasses import dataclass
from typing import Literal, NoReturn

from hijp.core.errors import HijpError
from hijp.methods.base import PixelMethod
from hijp.methods.config import PixelConfig, Width
from hijp.model.legacy.robust import RobustEncoder
from hijp.nets.base import FrameEncoder

_FREE_MAPS = 2


def refuse_training() -> NoReturn:
    raise HijpError(
        "The method hijp-plus and the robust encoder no longer train, though their stored models still act. Train the "
        "default recipe on the same data: leave out --method and --init, and give an --out that holds no earlier run."
    )


@dataclass(frozen=True)
class RetiredConfig(PixelConfig):
    encoder: Literal["compact", "robust", "vit", "dinov2"] = "compact"  # type: ignore[assignment]
    robust_width: Width = 192


class Retired(PixelMethod):
    config: RetiredConfig

    def new_encoder(self) -> FrameEncoder:
        config, spec = self.config, self.spec
        if config.encoder != "robust":
            return super().new_encoder()
        sizes = (config.colour_maps + _FREE_MAPS, config.robust_width, config.latent_size + self.pictured_readings)
        return RobustEncoder(spec.picture_shape, spec.camera_count, *sizes)

    def latent_losses(self, *_: object, **__: object) -> NoReturn:
        refuse_training()
