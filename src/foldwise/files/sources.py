"""Get a file's bytes, unpacked and within the limits."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, TypeAlias

from foldwise.errors import InputError
from foldwise.files.options import Question, listed, quoted

FileSource: TypeAlias = str | os.PathLike[str] | IO[bytes]
"""A path, ``"-"`` for standard input, or a binary file object."""

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 250_000_000
MAX_PACKING = 200
"""Unpacked size over packed size. Tables of numbers shrink about 3 to 30 times."""
_ALWAYS_UNPACKED = 50_000_000

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# zipfile raises RuntimeError for a password, and its subclass for an unknown method.
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
_tighter: ContextVar[tuple[int, int] | None] = ContextVar("file limits", default=None)


@contextmanager
def limited(*, most_bytes: int, most_cells: int) -> Iterator[None]:
    """Hold whatever this thread reads inside the block to lower limits, as a server must."""
    token = _tighter.set((min(most_bytes, MAX_BYTES), min(most_cells, MAX_CELLS)))
    try:
        yield
    finally:
        _tighter.reset(token)


def _limits() -> tuple[int, int]:
    """The most bytes and the most cells."""
    return _tighter.get() or (MAX_BYTES, MAX_CELLS)


def read_bytes(source: FileSource) -> bytes:
    """All of a source's bytes."""
    if isinstance(source, str) and source == "-":
        source = sys.stdin.buffer
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source))
    if not hasattr(source, "read"):
        raise InputError(f"Give a path or an open file, not {type(source).__name__}.")
    return _read_within(source, _limits()[0])


def unpacked(data: bytes, member: str | None) -> bytes:
    """The file inside a gzip, bzip2, xz or zip archive. Any other file is given back as it is."""
    limit = min(_limits()[0], max(_ALWAYS_UNPACKED, MAX_PACKING * len(data)))
    try:
        for magic, opener in _STREAMS.items():
            if data.startswith(magic):
                with opener(io.BytesIO(data)) as stream:
                    return _read_within(stream, limit)
        return _unzipped(data, member, limit) if data.startswith(_ZIP) else data
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"The archive cannot be unpacked ({error}). Save it again.") from error


def is_workbook(data: bytes) -> bool:
    """Whether unpacked bytes are an Excel or OpenDocument workbook."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too large to load."""
    most_cells = _limits()[1]
    if columns > MAX_COLUMNS or rows * columns > most_cells:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limits are "
            f"{MAX_COLUMNS:,} columns and {most_cells:,} cells. Save it as Parquet, which "
            "open_trials streams."
        )


def _read_path(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            _check_size(os.fstat(file.fileno()).st_size, _limits()[0])
            return file.read() if path.is_file() else _read_within(file, _limits()[0])
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {cause}. Check the path.") from error


def _read_within(stream: IO[bytes], limit: int) -> bytes:
    parts, size = [], 0
    while part := stream.read(1 << 24):
        if not isinstance(part, bytes):
            raise InputError('The file is open as text. Open it in binary mode, with "rb".')
        parts.append(part)
        size += len(part)
        _check_size(size, limit)
    return b"".join(parts)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"The file holds more than the limit of {limit / 1e6:,.0f} MB, which is lower for an "
            f"archive packed over {MAX_PACKING} times. Give less data, or save it as Parquet, "
            "which open_trials streams."
        )


def _unzipped(data: bytes, member: str | None, limit: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _WORKBOOK_PARTS & set(archive.namelist()):
            _check_size(sum(entry.file_size for entry in archive.infolist()), limit)
            return data
        name = _choose_member(archive.namelist(), member)
        _check_size(archive.getinfo(name).file_size, limit)
        with archive.open(name) as stream:
            return _read_within(stream, limit)


def _choose_member(entries: list[str], member: str | None) -> str:
    names = [name for name in entries if not name.endswith("/") and "/." not in f"/{name}"]
    tables = [name for name in names if not name.lower().startswith(("readme", "licen"))]
    if member in names:
        return str(member)
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise InputError("The zip archive holds no table. Give one with a CSV file in it.")
    raise Question(
        f"The zip archive holds {listed(tables)}. Choose one, as sheet={quoted(tables[0])}.",
        "sheet",
        tables,
    )
