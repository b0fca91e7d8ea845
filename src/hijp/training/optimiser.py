"""Fused AdamW, optionally run in each weight matrix's own eigenbasis (SOAP: Vyas et al., arXiv 2409.11321)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_BETAS = (0.9, 0.99)
_COVARIANCE_EVERY = 4
_COVARIANCE_RATE = 0.05
_BASIS_EVERY = 40
_EARLY_STEPS = 40
_SLOW_SHARE = 0.005  # Of the learning rate, for pretrained weights.
_MAX_SIDE = 640  # A longer side keeps the plain basis: rotating it would cost more than it gains.


class _Rotation:
    """The eigenbases of one matrix's gradient covariances, and the `update` that Adam writes in them."""

    def __init__(self, weight: nn.Parameter) -> None:
        self.weight = weight
        self.update = torch.zeros_like(_as_matrix(weight.detach()))
        sides = [side for side in (0, 1) if self.update.shape[side] <= _MAX_SIDE]
        self.bases = {side: torch.eye(self.update.shape[side], device=weight.device) for side in sides}
        self.covariances = {side: torch.zeros_like(basis) for side, basis in self.bases.items()}

    def observe(self, gradient: Tensor) -> None:
        for side, covariance in self.covariances.items():
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=1 - _COVARIANCE_RATE, alpha=_COVARIANCE_RATE)

    def refresh(self, moments: dict[str, Tensor]) -> None:
        """Recompute the bases, and carry Adam's moments over into them."""
        for side, covariance in self.covariances.items():
            scaled = covariance / covariance.trace().clamp(min=1e-30)
            basis = torch.linalg.eigh((scaled + 1e-7 * torch.eye(len(scaled), device=scaled.device)).cpu()).eigenvectors
            basis = basis.contiguous().to(scaled.device)
            turn = self.bases[side].T @ basis
            moments["exp_avg"].copy_(_rotate(moments["exp_avg"], {side: turn}))
            moments["exp_avg_sq"].copy_(_rotate(moments["exp_avg_sq"], {side: turn.square()}))
            self.bases[side] = basis


class Optimiser:
    """Updates `module`'s weights from their gradients. Weight decay is decoupled, and spares vectors.

    Those among `slow` get plain Adam at a small share of the learning rate.
    """

    def __init__(
        self, module: nn.Module, weight_decay: float, rotate: bool, bfloat16: bool = False, slow: Iterable[Tensor] = ()
    ) -> None:
        slow, trained = set(slow), [weight for weight in module.parameters() if weight.requires_grad]
        weights = [weight for weight in trained if weight not in slow]
        matrices = [weight for weight in weights if weight.ndim > 1]
        self._weight_decay = weight_decay
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32  # Of the rotations: no finer than the gradients.
        self._rotations = [_Rotation(weight) for weight in matrices] if rotate else []
        groups: list[dict] = [
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
            {"params": [each.update for each in self._rotations] or matrices, "weight_decay": weight_decay},
            {"params": [weight for weight in trained if weight in slow], "weight_decay": 0.0, "share": _SLOW_SHARE},
        ]
        self._adam = torch.optim.AdamW(groups, betas=_BETAS, fused=True)
        self._leaves: list[Tensor] = [leaf for group in self._adam.param_groups for leaf in group["params"]]
        for leaf in self._leaves:  # Made now, so that a checkpoint can be copied into place.
            self._adam.state[leaf] = {
                "step": torch.zeros((), device=leaf.device),
                "exp_avg": torch.zeros_like(leaf),
                "exp_avg_sq": torch.zeros_like(leaf),
            }

    @torch.no_grad()
    def step(self, number: int, learning_rate: float) -> None:
        """Take the step with this number, counted from 0."""
        early = number < _EARLY_STEPS
        active = [each for each in self._rotations if each.weight.grad is not None]
        for each in active:
            assert each.weight.grad is not None
            gradient = _as_matrix(each.weight.grad)
            if early or number % _COVARIANCE_EVERY == 0:
                each.observe(gradient)
            if number % (8 if early else _BASIS_EVERY) == 4:
                each.refresh(self._adam.state[each.update])
            each.update.zero_().grad = _rotate(gradient, each.bases, self._dtype).float().contiguous()
        for group in self._adam.param_groups:
            group["lr"] = learning_rate * group.get("share", 1)
        self._adam.step()
        for each in active:
            change = _rotate(each.update, {side: basis.T for side, basis in each.bases.items()}, self._dtype)
            _as_matrix(each.weight).mul_(1 - learning_rate * self._weight_decay).add_(change)

    def tensors(self) -> dict[str, Tensor]:
        """The live state by name: save it, or copy a saved state into it."""
        state = {
            f"{i}.{name}": value
            for i, leaf in enumerate(self._leaves)
            for name, value in self._adam.state[leaf].items()
        }
        for i, each in enumerate(self._rotations):
            for side in each.bases:
                state |= {f"{i}.basis{side}": each.bases[side], f"{i}.covariance{side}": each.covariances[side]}
        return state


def _as_matrix(weight: Tensor) -> Tensor:
    """A view (outputs, inputs) of a linear layer's weight, or of a channels-last convolution's."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


def _rotate(matrix: Tensor, bases: dict[int, Tensor], dtype: torch.dtype = torch.float32) -> Tensor:
    matrix = matrix.to(dtype)
    if 0 in bases:
        matrix = bases[0].to(dtype).T @ matrix
    return matrix @ bases[1].to(dtype) if 1 in bases else matrix
