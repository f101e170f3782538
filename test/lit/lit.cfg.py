"""Runs as `lit-22 test/lit`; `-Dbuild=DIR` names a build folder other than `build`."""

# ruff: noqa: F821  (lit defines `config` and `lit_config`)
import os
import subprocess
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
root = here.parent.parent
build = Path(lit_config.params.get("build", root / "build"))
llvm = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "tilewright"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm, os.environ["PATH"]])
config.environment["TILEWRIGHT_CACHE_DIR"] = str(build / "test" / "cache")
config.substitutions.append(("%root", str(root)))
config.substitutions.append(("%build", str(build)))
