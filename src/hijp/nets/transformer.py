"""Transformer layers, and the predictor that reads several earlier frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    """A pre-norm layer on tokens (N, T, width). A `conditioned` one is steered by AdaLN, and starts as the identity."""

    def __init__(self, width: int, heads: int, head_size: int, mlp_width: int, *, conditioned: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(nn.LayerNorm(width, elementwise_affine=not conditioned) for _ in range(2))
        self.queries_keys_values = nn.Linear(width, 3 * heads * head_size)
        self.merge = nn.Linear(heads * head_size, width)
        self.mlp = nn.Sequential(nn.Linear(width, mlp_width), nn.GELU(), nn.Linear(mlp_width, width))
        self.steer = nn.Linear(width, 6 * width) if conditioned else None
        if self.steer:
            nn.init.zeros_(self.steer.weight)
            nn.init.zeros_(self.steer.bias)

    def forward(self, tokens: Tensor, condition: Tensor | None = None, visible: Tensor | None = None) -> Tensor:
        """`condition` is (N, T or 1, width). `visible` (N, 1, T, T) says which tokens each may attend to."""
        if self.steer is None:
            tokens = tokens + self._attend(self.norms[0](tokens), visible)
            return tokens + self.mlp(self.norms[1](tokens))
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = self.steer(condition).chunk(6, -1)
        tokens = tokens + gate * self._attend(self.norms[0](tokens) * (1 + scale) + shift, visible)
        return tokens + mlp_gate * self.mlp(self.norms[1](tokens) * (1 + mlp_scale) + mlp_shift)

    def _attend(self, tokens: Tensor, visible: Tensor | None) -> Tensor:
        query, key, value = self.queries_keys_values(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.merge(F.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2).flatten(2))


def action_embedding(chunk_size: int, width: int) -> nn.Module:
    """Chunks to the condition of a `Block`."""
    return nn.Sequential(nn.Linear(chunk_size, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())


def learnt_positions(count: int, width: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(count, width))


class ContextPredictor(nn.Module):
    """g as a causal transformer over the present frame and up to T − 1 earlier ones, each steered by its chunk."""

    def __init__(
        self, latent_size: int, chunk_size: int, frames: int, layers: int, heads: int, head_size: int, mlp_width: int
    ) -> None:
        super().__init__()
        self.positions = learnt_positions(frames, latent_size)
        self.actions = action_embedding(chunk_size, latent_size)
        self.blocks = nn.ModuleList(
            Block(latent_size, heads, head_size, mlp_width, conditioned=True) for _ in range(layers)
        )
        first, last = nn.Linear(latent_size, mlp_width), nn.Linear(mlp_width, latent_size)
        self.project = nn.Sequential(nn.LayerNorm(latent_size), first, nn.GELU(), last)
        with torch.no_grad():
            last.weight.mul_(0.1)

    def forward(self, latent: Tensor, chunk: Tensor, past: Tensor | None = None) -> Tensor:
        """A latent (..., D), its chunk (..., C) and a past as in `planning.context`, to the next latent."""
        steps = torch.cat([latent, chunk, torch.ones_like(chunk[..., :1])], -1)[..., None, :]
        steps = steps if past is None else torch.cat([past, steps], -2)
        count = steps.shape[-2]
        tokens, chunks, known = steps.flatten(0, -3).split([latent.shape[-1], chunk.shape[-1], 1], -1)
        order = torch.arange(count, device=latent.device)
        visible = (order[:, None] == order) | ((order[:, None] > order) & (known.mT > 0))
        tokens, condition = tokens + self.positions[-count:], self.actions(chunks)
        for block in self.blocks:
            tokens = block(tokens, condition, visible[:, None])
        return latent + self.project(tokens[:, -1]).float().view_as(latent)
