"""Compares Tarsia's speed with LiteRT's. docs/benchmarks.md gives the method."""

import sys
from pathlib import Path

# Timing, peers and starts come from tarsia.versus, in the package that `make` builds.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "build" / "python"))
