#!/usr/bin/env python3
"""Runs clang-tidy on the C++ sources of a build. usage: tidy.py BUILD

Most of a run goes to walking MLIR's headers, so each folder's files are first checked as one. Where that fails, which
two private names that clash also cause, the verdict comes from checking them apart.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("src", "tools", "python", "test")


def flags_of(command: str) -> list[str]:
    """The build's own, so that the precompiled header is loaded."""
    words = shlex.split(command)
    return words[1 : words.index("-o")]


def tidy(source: Path, flags: list[str]) -> str:
    """What is wrong, if anything."""
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    return f"{done.stdout}{done.stderr}{source}: clang-tidy failed\n" if done.returncode else ""


def main(build: Path) -> int:
    folders: dict[Path, dict[Path, list[str]]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix == ".cpp" and any(source.is_relative_to(ROOT / folder) for folder in FOLDERS):
            folders[source.parent].setdefault(source, flags_of(entry["command"]))

    def tidy_together(folder: Path) -> str:
        joined = build / "tidy" / folder.relative_to(ROOT) / "All.cpp"
        joined.parent.mkdir(parents=True, exist_ok=True)
        joined.write_text("".join(source.read_text() for source in folders[folder]))
        return tidy(joined, [*next(iter(folders[folder].values())), f"-I{folder}"])

    # Each file there defines the same entry point.
    apart = folders.pop(ROOT / "test" / "fuzz", {})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for folder, complaint in zip(folders, pool.map(tidy_together, folders), strict=True):
            if complaint:
                print(
                    f"Checking {folder.relative_to(ROOT)} file by file, after {complaint.splitlines()[0]}", flush=True
                )
                apart |= folders[folder]
        complaints = "".join(pool.map(tidy, apart, apart.values()))
    print(complaints, end="")
    return int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
