"""Real models, and their comparison with ONNX Runtime."""
