"""Lung nodule CAD beside a hospital PACS."""

import os

__version__ = "0.1.0"

RESEARCH_NOTICE = "For research use only. Not a cleared medical device."

# ONNX Runtime reports to its makers unless this is set before it loads; its Python switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
