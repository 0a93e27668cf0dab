"""Writes ONNX graphs that compute in eight bits, with channels last.

A graph holds a network's tensors as they are, and the steps that fold and round them. ONNX Runtime
takes those steps once, as it loads. So a kit needs no weights, only the activations' ranges.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from torch import Tensor, nn

from app.audio.units import Floats

# A channel may peak this far past what the examples showed.
_ROOM = 1.15
_MICROSOFT = "com.microsoft"
Norm = nn.BatchNorm1d | nn.BatchNorm2d


@dataclass(frozen=True)
class Bytes:
    """A tensor whose values are (bytes - zero) * step. Each channel may have its own step."""

    name: str
    step: Floats
    zero: int


class Graph:
    """`peaks` holds the largest output of each layer, shaped (examples, channels)."""

    def __init__(self, peaks: dict[nn.Module, Floats]) -> None:
        self._peaks = peaks
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}

    def finish(self, output: str, bands: int, size: int) -> bytes:
        describe, number = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
        graph = onnx.helper.make_graph(
            self._nodes,
            "encoder",
            [describe("features", number, [1, "frames", bands])],
            [describe(output, number, [1, size])],
            list(self._constants.values()),
        )
        opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(_MICROSOFT, 1)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
        return bytes(model.SerializeToString())

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"n{len(self._nodes)}"
        domain = _MICROSOFT if kind.startswith("QLinear") else ""
        self._nodes.append(
            onnx.helper.make_node(kind, names, [output], domain=domain, **attributes)
        )
        return output

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        key = f"{array.dtype}{array.shape}".encode() + array.tobytes()
        if key not in self._constants:
            self._constants[key] = onnx.numpy_helper.from_array(array, f"c{len(self._constants)}")
        return self._constants[key].name

    def activate(self, x: Bytes, norm: Norm, rectifier: nn.Module) -> Bytes:
        """A batch norm on its own is a convolution of each channel with one weight."""
        gain, bias = self.affine(norm)
        weights = self.op("Reshape", self.op("Mul", gain, x.step), np.array([-1, 1, 1]))
        return self._apply(x, weights, bias, self.rectified(rectifier), 1, group=len(x.step))

    def convolve(
        self,
        x: Bytes,
        layers: Any,
        output: tuple[Floats, int],
        shape: tuple[int, ...] | None = None,
        rectify: bool = False,
    ) -> Bytes:
        """`layers` is a convolution, and its batch norm if it has one."""
        conv, norm = layers[0], layers[1] if len(layers) > 1 else None
        weights = self._constant(conv.weight.reshape(shape or conv.weight.shape))
        axes = len(shape or conv.weight.shape) - 2
        if not norm:
            bias = self._constant(np.zeros(conv.out_channels, np.float32))
        else:
            gain, bias = self.affine(norm)
            weights = self.op(
                "Mul", weights, self.op("Reshape", gain, np.array([-1] + [1] * (axes + 1)))
            )
        extra = axes - len(conv.stride)
        y = self._apply(
            x,
            weights,
            bias,
            output,
            axes,
            strides=[1] * extra + list(conv.stride),
            dilations=[1] * extra + list(conv.dilation),
            pads=([0] * extra + list(conv.padding)) * 2,
        )
        return Bytes(self.op("Max", y.name, np.uint8(y.zero)), y.step, y.zero) if rectify else y

    def _apply(
        self,
        x: Bytes,
        weights: str,
        bias: str,
        output: tuple[Floats, int],
        axes: int,
        **attributes: Any,
    ) -> Bytes:
        (step, zero), (_, input_step, input_zero) = output, operands(x)
        largest = self.op("ReduceMax", self.op("Abs", weights), np.arange(1, axes + 2), keepdims=0)
        # An x86 processor without VNNI overflows unless one side keeps to seven bits. Rectified
        # inputs do, which leaves their weights all eight.
        most = np.float32(63 if x.zero else 127)
        # A step that is too fine would overflow the bias.
        finest = self.op("Mul", self.op("Abs", bias), np.float32(2**-23 / input_step))
        steps = self.op("Max", self.op("Div", largest, most), finest, np.float32(1e-20))
        column = self.op("Reshape", steps, np.array([-1] + [1] * (axes + 1)))
        rounded = self.op("Round", self.op("Div", weights, column))
        offsets = self.op("Round", self.op("Div", bias, self.op("Mul", steps, input_step)))
        y = self.op(
            "QLinearConv",
            x.name,
            input_step,
            input_zero,
            self.op("Cast", rounded, to=onnx.TensorProto.INT8),
            self.op("Div", steps, step),
            np.int8(0),
            np.float32(1),
            np.uint8(zero),
            self.op("Cast", offsets, to=onnx.TensorProto.INT32),
            channels_last=1,
            **attributes,
        )
        return Bytes(y, step, zero)

    def dense(self, x: str, conv: nn.Conv1d) -> str:
        biases = [] if conv.bias is None else [conv.bias]
        return self.op("Gemm", x, conv.weight.squeeze(2), *biases, transB=1)

    def affine(self, norm: Norm) -> tuple[str, str]:
        deviation = self.op("Sqrt", self.op("Add", norm.running_var, np.float32(norm.eps)))
        gain = self.op("Div", norm.weight if norm.affine else np.float32(1), deviation)
        shift = self.op("Mul", norm.running_mean, gain)
        return gain, self.op("Sub", norm.bias if norm.affine else np.float32(0), shift)

    def quantise(self, x: str, step: float, zero: int) -> Bytes:
        size = np.array(step, np.float32)
        return Bytes(self.op("QuantizeLinear", x, size, np.uint8(zero)), size, zero)

    def dequantise(self, x: Bytes) -> str:
        return self.op("DequantizeLinear", *operands(x))

    def _peak(self, module: nn.Module) -> float:
        return float(np.quantile(self._peaks[module].max(axis=1), 0.9))

    def rectified(self, module: nn.Module) -> tuple[Floats, int]:
        """With its zero at 0, a tensor is rectified by being stored. Rare peaks have room."""
        return np.array(self._peak(module) / 127, np.float32), 0

    def signed(self, module: nn.Module) -> tuple[Floats, int]:
        return np.array(self._peak(module) / 127, np.float32), 128

    def each_channel(self, module: nn.Module) -> Floats:
        return np.asarray(_ROOM * self._peaks[module].max(axis=0) / 127 + 1e-8, np.float32)


def operands(x: Bytes) -> tuple[str, Floats, np.uint8]:
    """Where each channel has its own step, whatever takes the tensor folds that in."""
    return x.name, np.ones((), np.float32) if x.step.ndim else x.step, np.uint8(x.zero)
