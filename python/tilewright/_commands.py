"""Starts the native commands that the wheel holds."""

import os
import sys
from pathlib import Path

COMMANDS = Path(__file__).parent / "bin"


def tilewright() -> int:
    command = COMMANDS / "tilewright"
    os.execv(command, [str(command), *sys.argv[1:]])


def tilewright_opt() -> int:
    command = COMMANDS / "tilewright-opt"
    # In the published wheel, one file is both commands.
    os.execv(command if command.exists() else COMMANDS / "tilewright", [str(command), *sys.argv[1:]])
