"""Embeds sentences with MiniLM, compiled by Tilewright, and compares with PyTorch."""

import argparse
import sys
from pathlib import Path

import torch
import transformers

import tilewright

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
SENTENCES = ["The cat sleeps on the sofa.", "A kitten naps on a couch.", "Interest rates rose again in March."]


class Embedder(torch.nn.Module):
    """The mean of a sentence's token vectors, at unit length."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(MODEL, attn_implementation="eager")

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        vectors = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        weights = mask.unsqueeze(-1).float()
        return torch.nn.functional.normalize((vectors * weights).sum(1) / weights.sum(1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--save", type=Path, metavar="FILE.mlir", help="keep the exported program")
    arguments = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    batch = tokenizer(arguments.sentences, padding=True, truncation=True, return_tensors="pt")
    inputs = batch["input_ids"], batch["attention_mask"]
    model = Embedder().eval()
    program = tilewright.export.from_torch(model, *inputs)
    if arguments.save:
        arguments.save.write_text(program)
    found = torch.from_numpy(tilewright.compile(program)(*inputs))

    with torch.no_grad():
        wanted = model(*inputs)
    print("similarity to the first sentence:")
    for sentence, similarity in zip(arguments.sentences, found @ found[0], strict=True):
        print(f"{similarity:6.3f}  {sentence}")
    error = float((found - wanted).abs().max() / wanted.abs().max())
    print(f"error against PyTorch {error:.1e}")
    return 0 if error < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
