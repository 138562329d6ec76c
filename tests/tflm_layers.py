"""Saves every tensor of a model as tflite-micro computes it. It may abort, so it is run as a child.

Usage: tflm_layers.py MODEL INPUTS.npz RESULT.npz TENSOR...
"""

import sys

import numpy as np
from tflite_micro.python.tflite_micro import runtime

if __name__ == "__main__":
    model, inputs_file, result_file, *tensors = sys.argv[1:]
    stored = np.load(inputs_file)
    inputs = [stored[name] for name in sorted(stored) if name.startswith("input_")]
    values = {tensor: [] for tensor in tensors}
    for run in zip(*inputs, strict=True):
        interpreter = runtime.Interpreter.from_file(
            model,
            arena_size=64 << 20,
            intrepreter_config=runtime.InterpreterConfig.kPreserveAllTensors,
        )
        for position, x in enumerate(run):
            interpreter.set_input(x, position)
        interpreter.invoke()
        for tensor in tensors:
            values[tensor].append(interpreter.GetTensor(int(tensor), 0)["tensor_data"].copy())
    np.savez(result_file, **values)
