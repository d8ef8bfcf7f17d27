"""From a training run to a checked ONNX bundle."""
