"""PyTorch modules to ONNX graphs."""

import logging
import timeit
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from app.audio.front_end import FrontEnd
from app.biometrics.network import Network


def export(module: nn.Module, bands: int) -> bytes:
    """A graph from (1, frames, bands)."""
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            (torch.zeros(1, 300, bands),),
            input_names=["features"],
            dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    _halve(graph)
    return bytes(model.SerializeToString())


def _halve(graph: onnx.GraphProto) -> None:
    """Store large weights in half precision. ONNX Runtime widens them once, as it loads."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 4_096:
            name, half = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), half))
            widen = onnx.helper.make_node("Cast", [half], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)


def milliseconds_for_three_seconds(graph: bytes, front_end: FrontEnd) -> float:
    """Front end and encoder, on one thread."""
    network = Network(graph)
    samples = np.random.default_rng(0).standard_normal(3 * front_end.rate, np.float32)
    times = timeit.repeat(lambda: network(front_end(samples)), number=1, repeat=50)
    return 1000 * float(np.median(times))
