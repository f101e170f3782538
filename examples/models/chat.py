"""Chats with a small language model, whose unmodified `forward` is compiled by Tilewright."""

import argparse
import sys
from collections.abc import Iterator

import torch
import transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def questions() -> Iterator[str]:
    while True:
        try:
            yield input("> ")
        except EOFError:
            return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", help="without any, they are read from standard input")
    parser.add_argument("--model", default=MODEL, help="a name at huggingface.co, or a folder")
    parser.add_argument("--weights", choices=["exact", "int8", "int4"], default="exact")
    parser.add_argument("--tokens", type=int, default=200, help="the most in an answer")
    arguments = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32).eval()
    model.forward = torch.compile(model.forward, backend="tilewright", options={"weights": arguments.weights})
    printer = transformers.TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)

    print("The first two answers wait for compilations.", file=sys.stderr)
    messages = []
    for question in arguments.questions or questions():
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=arguments.tokens, do_sample=False, streamer=printer)
        answer = tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})
    return 0


if __name__ == "__main__":
    sys.exit(main())
