"""Exports one of timm's image classifiers, with its trained weights, as PyTorch does by default.

bench.onnx_models runs this file in another interpreter.
"""

import argparse

import timm
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="such as resnet18.a1_in1k")
    parser.add_argument("output", help="the .onnx file; the weights are written beside it")
    arguments = parser.parse_args()
    model = timm.create_model(arguments.name, pretrained=True).eval()
    image = torch.zeros(1, *model.pretrained_cfg["input_size"])
    torch.onnx.export(model, (image,), arguments.output)


if __name__ == "__main__":
    main()
