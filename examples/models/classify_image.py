"""Classifies an image with ResNet-18, compiled by Tilewright, and compares with PyTorch."""

import argparse
import sys
from pathlib import Path

import timm
import torch
from PIL import Image

import tilewright

MODEL = "timm/resnet18.a1_in1k"
TOLERANCE = 1e-4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--save", type=Path, metavar="FILE.mlir", help="keep the exported program")
    arguments = parser.parse_args()
    try:
        image = Image.open(arguments.image).convert("RGB")
    except OSError as failure:
        parser.error(str(failure))

    model = timm.create_model(f"hf_hub:{MODEL}", pretrained=True).eval()
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(image).unsqueeze(0)
    program = tilewright.export.from_torch(model, pixels)
    if arguments.save:
        arguments.save.write_text(program)
    found = torch.from_numpy(tilewright.compile(program)(pixels))[0]

    with torch.no_grad():
        wanted = model(pixels)[0]
    classes = timm.data.ImageNetInfo()
    best = found.topk(5).indices.tolist()
    for index in best:
        print(f"{found.softmax(0)[index]:6.1%}  {classes.index_to_description(index)}")
    error = float((found - wanted).abs().max() / wanted.abs().max())
    same = best == wanted.topk(5).indices.tolist()
    print(f"error against PyTorch {error:.1e}; its top five are {'the same' if same else 'different'}")
    return 0 if same and error < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
