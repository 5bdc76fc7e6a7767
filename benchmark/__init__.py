"""Times Hekla beside its peers, and judges the figures against the project's targets."""

import os

# Before ONNX Runtime is imported, in this process and in the workers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
