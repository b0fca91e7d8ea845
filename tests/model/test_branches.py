"""A traced graph that skips a network gives the same answers."""

import io

import numpy as np
import pytest
import torch

from hijp.runtime.hijp_runtime import Graph

onnx = pytest.importorskip("onnx")


class Nested(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.shared, self.inner, self.outer = (torch.nn.Linear(2, 2) for _ in range(3))

    def forward(self, inputs):
        shared = self.shared(inputs)
        inner = torch.where(inputs[:, :1] > 0, self.inner(shared), inputs)
        return torch.where(inputs[:, 1:] > 0, self.outer(inner), shared)


@pytest.mark.filterwarnings("ignore")
def test_networks_that_only_one_choice_needs_move_into_branches():
    from hijp.model.branches import with_branches

    network, content, rows = Nested(), io.BytesIO(), torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    names = {"input_names": ["inputs"], "output_names": ["outputs"], "dynamic_axes": {"inputs": {0: "batch"}}}
    torch.onnx.export(network, (rows,), content, opset_version=18, dynamo=False, **names)
    branched = with_branches(content.getvalue())
    kinds = [node.op_type for node in onnx.load_from_string(branched).graph.node]
    assert (kinds.count("Gemm"), kinds.count("If")) == (1, 1)
    for batch in (rows, *rows.split(1)):
        outputs = Graph(branched)(len(batch), inputs=batch.numpy())["outputs"]
        np.testing.assert_allclose(outputs, network(batch).detach(), atol=1e-6)
