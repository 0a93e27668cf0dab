"""An ONNX network, run on the calling thread."""

import os

import numpy as np

from app.audio.units import Floats

# ONNX Runtime reads this once, when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Network:
    """Takes (1, frames, bands) and has one output."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Requests run side by side instead. The default pool is sized to the host's cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # A plan is otherwise kept for every input length that was ever seen.
        options.enable_mem_pattern = False
        # Each network would otherwise hold on to the memory of its longest input.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, features: Floats) -> Floats:
        output: Floats = self._session.run(None, {self._input: features[None]})[0][0]
        if not np.isfinite(output).all():
            raise ArithmeticError("A network's output is not finite.")
        return output


def test_signal(rate: int) -> Floats:
    """A second of rising, throbbing buzz, for self-tests."""
    time = np.arange(rate) / rate
    phase = 2 * np.pi * (110 * time + 20 * time**2)
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 50))
    hiss = np.sin(np.square(np.arange(rate, dtype=float))) / 50
    return np.asarray(0.1 * (buzz + hiss) * (1.1 + np.sin(2 * np.pi * 3 * time)), np.float32)
