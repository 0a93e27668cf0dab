"""CAM++ in eight bits, which is over twice as fast."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from app.audio.units import Floats
from training.networks.campplus import SEGMENT, CamPlusPlus, Masked, Residual
from training.networks.int8 import Bytes, Graph, operands


def quantised(network: CamPlusPlus, examples: Iterable[Floats]) -> bytes:
    """`examples` are the features of varied clips."""
    peaks: dict[nn.Module, list[Floats]] = defaultdict(list)

    def note(module: nn.Module, _: object, output: Tensor) -> None:
        peaks[module].append(output[0].abs().flatten(1).amax(dim=1).numpy())

    watched = (nn.ReLU, nn.BatchNorm2d, nn.Conv1d, Residual, Masked)
    hooks = [
        one.register_forward_hook(note) for one in network.modules() if isinstance(one, watched)
    ]
    with torch.no_grad():
        for features in examples:
            network(torch.from_numpy(features)[None])
    for hook in hooks:
        hook.remove()
    return _Graph({module: np.stack(own) for module, own in peaks.items()}).of(network)


class _Graph(Graph):
    def of(self, network: Any) -> bytes:
        first, *residuals = network.planes[2:7]
        planes = self.op(
            "Unsqueeze", self.op("Transpose", "features", perm=[0, 2, 1]), np.array([3])
        )
        x = self.quantise(planes, step=0.11, zero=128)
        x = self.convolve(x, network.planes[:2], self.rectified(first))
        for residual in residuals:
            x = self._residual(x, residual)
        x = self.convolve(x, network.planes[7:9], self.rectified(network.planes[9]))
        # The layer that takes all ten bands at once leaves one row.
        steps = self.each_channel(network.planes[13])
        x = self.convolve(
            x, network.planes[11:13], (steps, 128), shape=(128, 32, 10, 5), rectify=True
        )
        x = Bytes(self.op("Squeeze", x.name, np.array([1])), x.step, x.zero)

        frames = self.op("Squeeze", self.op("Shape", x.name, start=1, end=2))
        segments = self.op(
            "Div", self.op("Range", np.array(0), frames, np.array(1)), np.array(SEGMENT)
        )
        count = self.op("Add", self.op("ReduceMax", segments, keepdims=0), np.array(1))
        members = self.op("OneHot", segments, count, np.arange(2, dtype=np.float32), axis=0)
        # A segment's context is its own mean plus the clip's.
        own = self.op("Div", members, self.op("ReduceSum", members, np.array([1])))
        length = self.op("Cast", frames, to=onnx.TensorProto.FLOAT)
        context = self.op("Add", own, self.op("Reciprocal", length))
        for block in network.blocks:
            x = self._block(x, block, context, segments)

        gain, bias = self.affine(network.last[0])
        y = self.op("Mul", self.dequantise(x), self.op("Mul", gain, x.step))
        y = self.op("Relu", self.op("Add", y, bias))
        mean = self.op("ReduceMean", y, np.array([1]), keepdims=0)
        squares = self.op("ReduceSumSquare", self.op("Sub", y, mean), np.array([1]), keepdims=0)
        variance = self.op("Div", squares, self.op("Sub", length, np.float32(1)))
        pooled = self.op("Concat", mean, self.op("Sqrt", variance), axis=1)
        gain, bias = self.affine(network.embed[1])
        output = self.op("Add", self.op("Mul", self.dense(pooled, network.embed[0]), gain), bias)

        return self.finish(output, 80, 192)

    def _residual(self, x: Bytes, residual: Any) -> Bytes:
        path = self.convolve(x, residual.path[:2], self.rectified(residual.path[2]))
        path = self.convolve(path, residual.path[3:], self.signed(residual.path[4]))
        if residual.shortcut:
            x = self.convolve(x, residual.shortcut, self.signed(residual.shortcut[1]))
        step, zero = self.rectified(residual)
        total = self.op("QLinearAdd", *operands(path), *operands(x), step, np.uint8(zero))
        return Bytes(total, step, zero)

    def _block(self, x: Bytes, block: Any, context: str, segments: str) -> Bytes:
        for layer in block.layers:
            hidden = self.activate(x, *layer.bottleneck[:2])
            hidden = self.convolve(
                hidden, layer.bottleneck[2:4], self.rectified(layer.bottleneck[4])
            )
            local = self.convolve(hidden, [layer.local], (self.each_channel(layer.local), 128))
            means = self.op(
                "MatMul", context, self.op("Squeeze", self.dequantise(hidden), np.array([0]))
            )
            inner = self.op("Relu", self.dense(means, layer.mask[0]))
            step = self.each_channel(layer)[len(x.step) :]
            mask = self.op("Sigmoid", self.dense(inner, layer.mask[2]))
            spread = self.op("Gather", self.op("Mul", mask, local.step / step), segments)
            masked = self.quantise(self.op("Mul", self.dequantise(local), spread), 1, 128)
            x = Bytes(self.op("Concat", x.name, masked.name, axis=2), np.append(x.step, step), 128)
        x = self.activate(x, *block.halve[:2])
        return self.convolve(x, block.halve[2:], (self.each_channel(block.halve[2]), 128))
