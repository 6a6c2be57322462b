"""Compares Tarsia with the installed LiteRT or ONNX Runtime on one model.

`python -m tarsia.versus MODEL` is the interface. The modules are shared with the project's
benchmarks, and may change between releases.
"""
