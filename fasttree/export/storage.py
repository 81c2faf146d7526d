"""The model file: a preamble, a JSON header, raw arrays and a checksum.

Nothing is compressed and no byte is used twice, so reading takes time and memory in proportion
to the file's size, whatever it holds. docs/file-format.md is the specification.
"""

import os
import shutil
import struct
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

MAGIC = b"FASTTREE"
FORMAT = 1
ALIGNMENT = 8
PREAMBLE = struct.Struct("<8sQQQ")  # magic, format, bytes of header, bytes of data
CHECKSUM = struct.Struct("<I")


def write_file(path: str | os.PathLike[str], header: bytes, blocks: list[np.ndarray]) -> None:
    """Write `header` and the byte arrays `blocks` as a model file."""
    header += b" " * (-len(header) % ALIGNMENT)
    preamble = PREAMBLE.pack(MAGIC, FORMAT, len(header), sum(map(len, blocks)))
    parts: list[Any] = [preamble, header, *blocks]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    _replace(Path(path).resolve(), [*parts, CHECKSUM.pack(checksum)])


def read_file(path: str | os.PathLike[str]) -> tuple[bytes, np.ndarray]:
    """Return a model file's header and data, once its size and checksum are found right."""
    with Path(path).open("rb") as file:
        preamble = file.read(PREAMBLE.size)
        if not preamble.startswith(MAGIC):
            raise ValueError("it is not a file that fasttree.save wrote")
        if len(preamble) < PREAMBLE.size:
            raise ValueError("it is truncated")
        _, version, header_size, data_size = PREAMBLE.unpack(preamble)
        if version != FORMAT:
            advice = "it needs a newer fasttree" if version > FORMAT else "it is damaged"
            raise ValueError(f"{advice} (its format is {version}, and this one reads {FORMAT})")
        expected = PREAMBLE.size + header_size + data_size + CHECKSUM.size
        size = os.fstat(file.fileno()).st_size
        if size != expected:
            raise ValueError(f"it is truncated or damaged ({size:,} bytes, not {expected:,})")
        header = file.read(header_size)
        data = np.fromfile(file, np.uint8, data_size)
        checksum = zlib.crc32(data.data, zlib.crc32(preamble + header))
        if file.read() != CHECKSUM.pack(checksum):
            raise ValueError("it is damaged (the checksum does not match)")
    return header, data


def _replace(path: Path, parts: Iterable[bytes]) -> None:
    """Put a whole new file at `path`, or leave what is there untouched."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot save to {str(path)!r}: it exists and is not a regular file.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its folder does not exist.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)  # a private model stays private
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
