"""Times Tilewright beside its peers, checks every answer, and writes the tables in docs/."""

from __future__ import annotations

import argparse
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

from . import report

HERE = Path(__file__).resolve().parent


def describe_cpu() -> str:
    """Its name, which a virtual machine may blur, then LLVM's name for it and its widest vectors."""
    listing = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", listing)
    core = re.search(r"Host CPU: (.*)", subprocess.check_output(["llc-22", "--version"], text=True))
    widths = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    vectors = [name for flag, name in widths.items() if flag in listing.split()][:1]
    return f"{model[1] if model else os.uname().machine} ({', '.join([core[1] if core else 'unknown', *vectors])})"


def measure_peak() -> int:
    """Of one core's FMAs, in GFLOP/s."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "peak")
        flags = ["-O2", "-march=native", "-mprefer-vector-width=512"] if os.uname().machine == "x86_64" else ["-O2"]
        subprocess.run(["clang-22", *flags, HERE / "peak.c", "-o", program], check=True)
        return int(round(float(subprocess.check_output([program])), -1))


def parse_arguments() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("suites", nargs="*", help="default: all; 'none' only rewrites the tables")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peers", help="such as onnxruntime,torch,openvino,ncnn,iree,numpy (default: all)")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose name holds this")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--exports", type=Path, help="where exported models are kept (default: in the build)")
    parser.add_argument("--results", type=Path, default=HERE / "results.json", help="new rows are merged into it")
    parser.add_argument("--docs", type=Path, default=HERE.parent / "docs")
    return parser, parser.parse_args()


def main() -> int:
    parser, arguments = parse_arguments()
    # Thread pools read these when their library loads, so the imports wait.
    for prefix in ("TILEWRIGHT", "OMP", "OPENBLAS", "MKL"):
        os.environ[f"{prefix}_NUM_THREADS"] = str(arguments.threads)
    os.environ |= {"KMP_BLOCKTIME": "5", "OPENBLAS_THREAD_TIMEOUT": "23"}
    import torch

    from .contenders import PEERS
    from .suites import SUITES, Settings

    torch.set_grad_enabled(False)
    warnings.filterwarnings("ignore", module="torch|copyreg|bench.(contenders|workloads)")
    logging.disable(logging.WARNING)
    by_word = {package.split("-")[0]: name for name, (package, _) in PEERS.items()}
    words = list(by_word if arguments.peers is None else filter(None, arguments.peers.split(",")))
    for given, known in ((arguments.suites, [*SUITES, "none"]), (words, list(by_word))):
        if unknown := [word for word in given if word not in known]:
            parser.error(f"unknown name '{unknown[0]}'; choose from {', '.join(known)}")
    build = arguments.build.resolve()
    exports = (arguments.exports or build / "bench").resolve()
    settings = Settings(build / "bin", exports, arguments.threads, [by_word[word] for word in words], arguments.only)

    results: report.Results = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    cpu, peak = describe_cpu(), measure_peak()
    print(report.caption(cpu, peak))
    has_failed = False
    for suite in [name for name in arguments.suites or SUITES if name != "none"]:
        rows = {}
        for label, row in SUITES[suite](settings):
            rows[label] = row
            has_failed |= report.OURS in row.get("failed", ())
            print(report.table(suite, {label: row}).splitlines()[-1], file=sys.stderr, flush=True)
            results[suite] = {cpu: {}} | results.get(suite, {})
            run = results[suite][cpu].setdefault(str(arguments.threads), {"rows": {}})
            run["rows"][label] = row
            timed = [name for name in PEERS if any(name in each.get("seconds", ()) for each in run["rows"].values())]
            versions = ", ".join(f"{name} {metadata.version(PEERS[name][0])}" for name in timed)
            run |= {"peak": peak, "versions": versions and versions + "."}
            arguments.results.write_text(json.dumps(results, indent=1) + "\n")
        if rows:
            print(f"\n{suite}\n{report.table(suite, rows)}\n", flush=True)
    report.write(results, arguments.docs)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
