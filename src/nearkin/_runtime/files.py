"""Writing a file so that it is either complete or not there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nearkin.errors import NearkinError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path which replaces `path` once the block has ended without error.

    The temporary path has a private folder to itself, where a writer may keep scratch files.
    """
    # Following a link replaces the file that it points to, and keeps the link.
    target = Path(os.path.realpath(os.path.expanduser(path)))
    try:
        if target.exists() and not target.is_file():
            raise NearkinError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise NearkinError(f"Cannot write {path}: the file is read-only. Name another file.")
        with tempfile.TemporaryDirectory(prefix=".nearkin-", dir=target.parent) as folder:
            temporary = Path(folder, target.name)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NearkinError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. Check that the "
            "folder exists, is writable and has room, and that no other program holds the file."
        ) from error
