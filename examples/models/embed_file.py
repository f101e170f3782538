"""Embeds each line of a file with MiniLM's published ONNX model, which is compiled once for all lengths."""

import argparse
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tilewright

MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 512
BATCH = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8, with a sentence on each line")
    parser.add_argument("-o", type=Path, default=Path("embeddings.npy"), help="a unit vector for each line")
    arguments = parser.parse_args()
    try:
        with arguments.file.open(encoding="utf-8-sig") as file:
            lines = [line.rstrip("\n") for line in file]
    except (OSError, UnicodeError) as failure:
        parser.error(f"cannot read {arguments.file} as UTF-8: {failure}")

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding()
    session = tilewright.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    start = time.perf_counter()
    vectors = np.empty((len(lines), 384), np.float32)
    # Sentences of like length share a batch, so that little of it is padding.
    order = sorted(range(len(lines)), key=lambda number: len(lines[number]))
    for first in range(0, len(order), BATCH):
        numbers = order[first : first + BATCH]
        encoded = tokenizer.encode_batch([lines[number] for number in numbers])
        tokens, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
        (hidden,) = session.run(None, {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask})
        sums = (hidden * mask[..., None]).sum(1)
        vectors[numbers] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    np.save(arguments.o, vectors)
    print(f"embedded {len(lines)} lines in {time.perf_counter() - start:.2f} s; wrote {arguments.o}")


if __name__ == "__main__":
    main()
