"""The disk cache of compiled kernels.

Numba's own cache raises on a damaged file, ignores a folder that it cannot write to, and keeps an
index that two processes can corrupt. This one keeps each kernel in one checksummed file.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from nearkin._runtime.files import atomic_write
from nearkin._runtime.progress import listener
from nearkin.errors import NearkinError

_CHECKSUM_BYTES = 32


def cache_folders() -> list[Path]:
    """Where compiled kernels are looked for; they are saved in the first that can be written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "nearkin"]
    personal = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(__file__).parents[1] / "_kernels" / "__pycache__", Path(personal) / "nearkin"]


class KernelCache(NullCache):
    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self._paths(sig, target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        listener().compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        payload = serialize.dumps(data._reduce())
        for path in self._paths(sig, data.codegen):
            with suppress(OSError, NearkinError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as temporary:
                    temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        versions = sys.version, numba.__version__, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        key = hashlib.sha256(repr((signature, codegen.magic_tuple(), versions)).encode())
        return [
            folder / f"{self._name}-{key.hexdigest()[:16]}.kernel" for folder in cache_folders()
        ]
