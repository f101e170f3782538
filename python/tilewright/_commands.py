"""Starts the native commands that the wheel holds."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import export

COMMANDS = Path(__file__).parent / "bin"


def tilewright() -> int:
    """The native command reads only MLIR, so ONNX files are converted for it."""
    command = [str(COMMANDS / "tilewright"), *sys.argv[1:]]
    models = [at for at, word in enumerate(command) if word.endswith(".onnx") and os.path.isfile(word)]
    if not models:
        os.execv(command[0], command)
    with tempfile.TemporaryDirectory() as folder:
        for at in models:
            program = Path(folder, f"{Path(command[at]).stem}.{at}.mlir")
            try:
                program.write_text(export.from_onnx(command[at]))
            except Exception as error:  # The importer has no error type of its own.
                print(f"{command[at]}: error: cannot import the model: {error}", file=sys.stderr)
                return 1
            command[at] = str(program)
        return subprocess.call(command)


def tilewright_opt() -> int:
    command = COMMANDS / "tilewright-opt"
    os.execv(command, [str(command), *sys.argv[1:]])
