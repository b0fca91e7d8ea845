"""Making a traced graph skip the networks whose answers no episode will use."""

from collections.abc import Iterator

import onnx
from onnx import GraphProto, NodeProto, helper


def with_branches(content: bytes) -> bytes:
    """In `torch.where(needed, costly, cheap)`, compute `costly` only if some row needs it.

    Tracing records no `if`, so it is put in afterwards. `cheap` must have the result's shape.
    """
    model = onnx.load_from_string(content)
    graph, nodes = model.graph, list(model.graph.node)
    for where in [node for node in nodes if node.op_type == "Where"]:
        own = _only_for(where, nodes, graph)
        if any(node.op_type == "Gemm" for node in own):
            place, moved = nodes.index(where), {node.output[0] for node in own}
            earlier = [node for node in nodes[:place] if node.output[0] not in moved]
            nodes = [*earlier, *_branch(where, own), *nodes[place + 1 :]]
    branched = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    graph.CopyFrom(branched)
    return model.SerializeToString()


def _only_for(where: NodeProto, nodes: list[NodeProto], graph: GraphProto) -> list[NodeProto]:
    """The nodes, in order, that serve nothing but the first of a `Where`'s two choices."""
    needed, own = {each.name for each in graph.output} | {where.input[0], where.input[2]}, []
    for node in reversed(nodes):
        if node is where:
            continue
        if needed.isdisjoint(node.output):
            own.append(node)
        else:
            needed.update(_inputs(node))
    return own[::-1]


def _inputs(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)


def _branch(where: NodeProto, own: list[NodeProto]) -> list[NodeProto]:
    name, (needed, _, cheap) = where.output[0], where.input

    def side(label: str, nodes: list[NodeProto], operation: str, inputs: list[str]) -> GraphProto:
        last = helper.make_node(operation, inputs, [f"{name}/{label}"])
        return helper.make_graph([*nodes, last], label, [], [helper.make_empty_tensor_value_info(last.output[0])])

    return [
        helper.make_node("Cast", [needed], [f"{name}/rows"], to=onnx.TensorProto.FLOAT),
        helper.make_node("ReduceMax", [f"{name}/rows"], [f"{name}/most"], keepdims=0),
        helper.make_node("Cast", [f"{name}/most"], [f"{name}/any"], to=onnx.TensorProto.BOOL),
        helper.make_node(
            "If",
            [f"{name}/any"],
            [name],
            then_branch=side("then", own, "Where", list(where.input)),
            else_branch=side("else", [], "Identity", [cheap]),
        ),
    ]
