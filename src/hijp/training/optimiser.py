"""Fused AdamW, optionally run in each weight matrix's own eigenbasis (SOAP: Vyas et al., arXiv 2409.11321)."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False, "maximize": False}
_OBSERVATIONS_A_BASIS = 10
_COVARIANCE_RATE = 0.05
_EARLY_STEPS = 40
_SLOW_SHARE = 0.005  # Of the learning rate, for pretrained weights.
_MAX_SIDE = 640  # A longer side keeps the plain basis: rotating it would cost more than it gains.


class _Rotation:
    """The eigenbases of one matrix's gradient covariances, and the `update` that Adam writes in them."""

    def __init__(self, weight: nn.Parameter, dtype: torch.dtype) -> None:
        self.weight = weight
        self.update = torch.zeros_like(_as_matrix(weight.detach()))
        sides = [side for side in (0, 1) if self.update.shape[side] <= _MAX_SIDE]
        self.bases = {side: torch.eye(self.update.shape[side], dtype=dtype, device=weight.device) for side in sides}
        self.covariances = {side: torch.zeros_like(basis).float() for side, basis in self.bases.items()}

    def observe(self, gradient: Tensor) -> None:
        for side, covariance in self.covariances.items():
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=1 - _COVARIANCE_RATE, alpha=_COVARIANCE_RATE)

    def refresh(self, moments: dict[str, Tensor]) -> None:
        """Recompute the bases, and carry Adam's moments over into them."""
        for side, covariance in self.covariances.items():
            scaled = covariance / covariance.trace().clamp(min=1e-30)
            scaled = scaled.nan_to_num(0, 0, 0) + 1e-7 * torch.eye(len(scaled), device=scaled.device)
            basis = torch.linalg.eigh(scaled.cpu() if scaled.is_mps else scaled).eigenvectors.to(scaled.device)
            turn = self.bases[side].float().T @ basis
            moments["exp_avg"].copy_(_rotate(moments["exp_avg"], {side: turn}))
            moments["exp_avg_sq"].copy_(_rotate(moments["exp_avg_sq"], {side: turn.square()}))
            self.bases[side].copy_(basis)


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
        self._rotations = [_Rotation(weight, self._dtype) for weight in matrices] if rotate else []
        self._groups: list[tuple[Sequence[Tensor], float, float]] = [  # With their decay and their share of the rate.
            ([weight for weight in weights if weight.ndim <= 1], 0.0, 1.0),
            ([rotation.update for rotation in self._rotations] or matrices, weight_decay, 1.0),
            ([weight for weight in trained if weight in slow], 0.0, _SLOW_SHARE),
        ]
        leaves = [leaf for group, _, _ in self._groups for leaf in group]
        self._steps = torch.zeros(len(leaves), device=leaves[0].device)
        self._state = {
            leaf: {"exp_avg": torch.zeros_like(leaf), "exp_avg_sq": torch.zeros_like(leaf), "step": step}
            for leaf, step in zip(leaves, self._steps, strict=True)
        }

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """It runs the same operations every time, so a CUDA graph can hold it."""
        rotated = []
        for rotation in self._rotations:
            rotation.update.grad = None
            if (gradient := rotation.weight.grad) is not None:
                bases = rotation.bases
                rotation.update.zero_().grad = _rotate(_as_matrix(gradient).to(self._dtype), bases).float()
                rotated.append((rotation, {side: basis.T for side, basis in bases.items()}))
        self._steps += 1
        for group, decay, share in self._groups:
            rows = [(leaf, leaf.grad, *self._state[leaf].values()) for leaf in group if leaf.grad is not None]
            if rows:  # torch.optim's wrapper of this kernel takes longer than the kernel does, and seconds to import.
                leaves, gradients, means, squares, steps = zip(*rows, strict=True)
                rate = share * learning_rate
                torch._fused_adamw_(leaves, gradients, means, squares, (), steps, lr=rate, weight_decay=decay, **_ADAM)
        kept = 1 - learning_rate * self._weight_decay
        for rotation, inverses in rotated:
            _as_matrix(rotation.weight).mul_(kept).add_(_rotate(rotation.update.to(self._dtype), inverses))

    @torch.no_grad()
    def adapt(self, number: int, steps_between_bases: int) -> None:
        """Let the bases follow the gradients, after the step with this number, counted from 0."""
        is_early = number < _EARLY_STEPS
        if not is_early and (number - 4) % (steps_between_bases // _OBSERVATIONS_A_BASIS):
            return
        for rotation in self._rotations:
            if rotation.weight.grad is not None:
                rotation.observe(_as_matrix(rotation.weight.grad))
                if number % (8 if is_early else steps_between_bases) == 4:
                    rotation.refresh(self._state[rotation.update])

    def tensors(self) -> dict[str, Tensor]:
        """The live state by name: save it, or copy a saved state into it."""
        state = {f"{i}.{name}": value for i, own in enumerate(self._state.values()) for name, value in own.items()}
        for i, each in enumerate(self._rotations):
            for side in each.bases:
                state |= {f"{i}.basis{side}": each.bases[side], f"{i}.covariance{side}": each.covariances[side]}
        return state


def _as_matrix(weight: Tensor) -> Tensor:
    """A view (outputs, inputs) of a linear layer's weight, or of a channels-last convolution's."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


def _rotate(matrix: Tensor, bases: dict[int, Tensor]) -> Tensor:
    if 0 in bases:
        matrix = bases[0].T @ matrix
    return matrix @ bases[1] if 1 in bases else matrix
