"""The library that FairSP's API and workers share: tables, statistics, models and storage."""

import os

# onnxruntime reports to its makers unless this is set before it loads. Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
