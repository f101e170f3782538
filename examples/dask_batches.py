"""Batch inference on a Dask cluster: the function is compiled once and pickled to the workers."""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import tilewright


def infer(model: tilewright.Function, weights: list[NDArray[Any]], batch: NDArray[Any]) -> Any:
    return model(batch, *weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", nargs="?", help="a cluster's address (default: two workers on this machine)")
    address = parser.parse_args().scheduler

    random = np.random.default_rng(0)
    weights = [random.standard_normal(shape, np.float32) for shape in [(512, 1024), (1024,), (1024, 128), (128,)]]
    batches = list(random.standard_normal((8, 256, 512), np.float32))
    model = tilewright.compile(Path(__file__).with_name("mlp.mlir"), threads=1)

    cluster = address or LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with Client(cluster) as client:
        shared = client.scatter([model, weights], broadcast=True, hash=False)
        results = client.gather([client.submit(infer, *shared, batch) for batch in client.scatter(batches)])
        workers = len(client.nthreads())
    if not address:
        cluster.close()

    wanted = np.maximum(np.stack(batches) @ weights[0] + weights[1], 0) @ weights[2] + weights[3]
    error = np.abs(np.stack(results) - wanted).max() / np.abs(wanted).max()
    print(f"{len(results)} batches on {workers} workers; error against NumPy {error:.1e}")
    return 0 if error < 1e-5 else 1


if __name__ == "__main__":
    sys.exit(main())
