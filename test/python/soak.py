"""Runs MiniLM from eight threads on random shapes, beside forks and compilations. `make soak` starts it.

Fails unless memory, threads and descriptors stay flat and every answer keeps its bits.
"""

import argparse
import itertools
import os
import random
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import tilewright

CALLERS = 8
SHAPES = list(itertools.product(range(1, 5), range(1, 97, 5)))
SCALE = """
!t = tensor<400x400xf32>
func.func @main(%a: !t) -> !t {{
  %start = arith.constant dense<{}.0> : !t
  %c = linalg.matmul ins(%a, %a : !t, !t) outs(%start : !t) -> !t
  return %c : !t
}}"""


def answer(session, shape):
    tokens = np.random.default_rng(shape).integers(1000, 20000, shape)
    feed = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": 0 * tokens}
    return zlib.crc32(session.run(None, feed)[0])


def usage():
    """Mebibytes, threads and descriptors."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
    return resident, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    seconds = parser.parse_args().seconds
    session = tilewright.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    os.environ["TILEWRIGHT_CACHE_MB"] = "0"
    bits, done = {shape: answer(session, shape) for shape in SHAPES}, threading.Event()

    def call(_):
        shape = random.choice(SHAPES)
        assert answer(session, shape) == bits[shape], f"other bits at {shape}"

    def compile_and_call(number):
        assert (tilewright.compile(SCALE.format(number))(np.ones((400, 400), "f4")) == 400 + number).all()

    def fork(number):
        if (child := os.fork()) == 0:
            try:
                call(number)
                compile_and_call(number)
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0, "a child failed"

    def repeat(work):
        for number in itertools.count():
            if done.is_set():
                return number
            work(number)

    with ThreadPoolExecutor(CALLERS + 2) as pool:
        counts = [pool.submit(repeat, work) for work in [fork, compile_and_call] + [call] * CALLERS]
        quarters = []
        for _ in range(4):
            samples = [time.sleep(seconds / 100) or usage() for _ in range(25)]
            # A compilation holds descriptors while it lasts, and a call memory.
            quarters.append([min(values) for values in zip(*samples, strict=True)])
            print("{} MiB, {} threads, {} descriptors".format(*quarters[-1]), flush=True)
        done.set()
    forks, compilations, *calls = (count.result() for count in counts)
    print(f"{sum(calls)} calls, {forks} forks and {compilations} compilations kept their bits")
    early, late = quarters[1], quarters[3]
    assert late[0] <= 1.05 * early[0] and late[1] <= early[1] and late[2] <= early[2] + 2, "something grows"


if __name__ == "__main__":
    main()
