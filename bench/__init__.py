"""Tilewright beside its peers, with their telemetry off. `make bench` and `make cliffs` run it."""

import os
import sys

# Both are read when a peer is imported. OpenVINO's model converter reports each import to a server.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for _module in ("openvino_telemetry", "openvino.tools.ovc"):
    sys.modules[_module] = None  # type: ignore[assignment]
