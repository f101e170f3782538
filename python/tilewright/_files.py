"""Keeps a program's file for a later pickle, without holding its weights in memory."""

from pathlib import Path

from . import _native

LARGE_BYTES = 16 << 20


class UnreadableFileError(OSError, _native.Error):
    """Callers may catch it as either."""


class MissingFileError(FileNotFoundError, UnreadableFileError):
    pass


class MappedFile:
    """Outlasts the removal or the replacement of the file, though not a write into it."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._status = self._path.stat()
        self._contents = _native.map_file(str(self._path))

    def __bytes__(self) -> bytes:
        then, now = self._status, self._path.stat() if self._path.exists() else self._status
        if now.st_ino == then.st_ino and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise _native.Error(f"{self._path}: error: the file was written to after it was compiled; compile it again")
        return self._contents.tobytes()


def read_or_map(path: Path) -> bytes | MappedFile:
    try:
        return MappedFile(path) if path.stat().st_size >= LARGE_BYTES else path.read_bytes()
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else UnreadableFileError
        raise kind(f"{path}: error: cannot read the file: {error.strerror}") from error
