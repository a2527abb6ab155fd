"""The bytes of a model file: a safetensors file with a JSON description and a checksum.

safetensors writes the file. It is read here, because that library copies each array to NumPy.
"""

import hashlib
import json
import mmap
import os
import stat
import weakref
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from nearkin._runtime.arrays import Array
from nearkin.errors import ModelFileError

MAX_HEADER_BYTES = 32_000_000
# A smaller file is read whole, and then nothing that happens to it matters.
MAPPED_BYTES = 64_000_000

_LENGTH_BYTES = 8
_SIGNATURE = rb'{"__metadata__":{"nearkin":"{\"sha256\":\"'
_CHECKSUM = slice(_LENGTH_BYTES + len(_SIGNATURE), _LENGTH_BYTES + len(_SIGNATURE) + 64)
_BLOCK_BYTES = 1 << 20
_TYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{letter}{8 * size}": f"<{letter.lower()}{size}" for letter in "IU" for size in (1, 2, 4, 8)
}
_COPY_AGAIN = "Copy it again from where it was saved, or fit the model again."


class MappedFile:
    """Notices when a file that is in use as memory is written over in place, as `cp` does."""

    def __init__(self, file: BinaryIO, status: os.stat_result) -> None:
        self._name, self._stamp = file.name, (status.st_size, status.st_mtime_ns)
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def check_unchanged(self) -> None:
        status = os.fstat(self._descriptor)
        if (status.st_size, status.st_mtime_ns) != self._stamp:
            raise ModelFileError(
                f"{self._name} has changed since it was loaded. Load it again. To replace a large "
                "model that is in use, save or move the new file onto it; do not copy over it."
            )


class Container(NamedTuple):
    description: Any
    arrays: dict[str, Array]
    mapped: MappedFile | None


def write_container(path: Path, description: dict[str, Any], arrays: dict[str, Array]) -> None:
    """The arrays must be C-contiguous: safetensors would silently scramble others."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    # One entry only, since safetensors writes several in a random order.
    text = json.dumps({"sha256": "0" * 64} | description, separators=(",", ":"), allow_nan=False)
    _check_header_size(len(text), "The model")
    path.touch()
    usual_mode = path.stat().st_mode
    try:
        save_file(arrays, path, {"nearkin": text})
    except SafetensorError as error:
        raise OSError(str(error)) from error
    path.chmod(usual_mode)
    with path.open("rb+") as file:
        _check_header_size(_header_size(file.read(_LENGTH_BYTES)), "The model")
        checksum = _checksum(file)
        file.seek(_CHECKSUM.start)
        file.write(checksum)


def begins_like_model(path: str) -> bool:
    """Either half of the beginning is enough, so that a damaged model is still recognised."""
    with open(path, "rb") as file:
        start = file.read(_CHECKSUM.start)
    # No table has four zero bytes where a header's length has them.
    return start[4:_LENGTH_BYTES] == bytes(4) or start[_LENGTH_BYTES:] == _SIGNATURE


def read_container(path: str) -> Container:
    """Check the checksum, and view the arrays. A malformed header raises what it happens to."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ModelFileError(f"{path} is a folder, a pipe or a device. Name a model file.")
    with open(path, "rb") as file:
        status, start = os.fstat(file.fileno()), file.read(_CHECKSUM.stop)
        _check_start(start, path)
        if _checksum(file) != start[_CHECKSUM]:
            raise ModelFileError(
                f"{path} is cut short or damaged: it does not match its checksum. {_COPY_AGAIN}"
            )
        mapped = MappedFile(file, status)
        content = _content(file, status.st_size)
        mapped.check_unchanged()
    end = _LENGTH_BYTES + _header_size(start)
    header = json.loads(content[_LENGTH_BYTES:end].tobytes())
    return Container(
        json.loads(header.pop("__metadata__")["nearkin"]),
        _view_arrays(header, content[end:]),
        mapped if status.st_size >= MAPPED_BYTES else None,
    )


def _header_size(start: bytes) -> int:
    return int.from_bytes(start[:_LENGTH_BYTES], "little")


def _check_start(start: bytes, path: str) -> None:
    if not _SIGNATURE.startswith(start[_LENGTH_BYTES : _CHECKSUM.start]):
        raise ModelFileError(
            f"{path} is not a nearkin model file, or its beginning is damaged. "
            "Name a file that `nearkin fit` or `Model.save` wrote."
        )
    if len(start) < _CHECKSUM.stop:
        raise ModelFileError(f"{path} is cut short: it has only {len(start)} bytes. {_COPY_AGAIN}")
    _check_header_size(_header_size(start), f"{path} is damaged, or it")


def _check_header_size(size: int, subject: str) -> None:
    if size > MAX_HEADER_BYTES:
        raise ModelFileError(
            f"{subject} has a header of {size:,} bytes, and the limit is {MAX_HEADER_BYTES:,}. "
            "Fit again with fewer columns."
        )


def _checksum(file: BinaryIO) -> bytes:
    """Of the whole file, with the checksum's own digits taken as zeros."""
    file.seek(0)
    digest = hashlib.sha256(file.read(_CHECKSUM.start) + b"0" * 64)
    file.seek(_CHECKSUM.stop)
    while block := file.read(_BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest().encode()


def _content(file: BinaryIO, size: int) -> Array:
    if size < MAPPED_BYTES:
        file.seek(0)
        return np.fromfile(file, np.uint8, size)
    # Copy-on-write arrays count as writable, so no kernel is compiled again for them.
    return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY), np.uint8)


def _view_arrays(header: dict[str, Any], data: Array) -> dict[str, Array]:
    arrays, position = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        start, stop = entry["data_offsets"]
        array = data[start:stop].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
        if (start, stop) != (position, position + array.nbytes) or not array.flags.aligned:
            raise ValueError("its arrays overlap or leave gaps")
        if array.dtype == bool and array.view(np.uint8).max(initial=0) > 1:
            raise ValueError("a yes/no array holds other values")
        arrays[name], position = array, stop
    if position != len(data):
        raise ValueError("it has bytes beyond its arrays")
    return arrays
