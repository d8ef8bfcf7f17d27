"""Writing files so that a crash, a full disk or a second command leaves the old content or the new, never a mix."""

import fcntl
import glob
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hacasdm_runtime.errors import InputError

MIB = 2**20

_TOKEN_BYTES = 4
_DRAFT_ENDING = f".{'[0-9a-f]' * 2 * _TOKEN_BYTES}.part"
_NAME_IN_DRAFT = 48  # characters, so that a draft's name fits wherever its file's does


def write_atomic(path: Path, content: bytes | str, mode: int = 0o666) -> None:
    """Write `content` to `path`, making its folder if needed. `mode` is narrowed by the umask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:_NAME_IN_DRAFT]}"
    _remove_abandoned(path.parent.glob(glob.escape(prefix) + _DRAFT_ENDING))
    while True:
        draft = path.with_name(f"{prefix}.{secrets.token_hex(_TOKEN_BYTES)}.part")
        try:
            with naming(path), os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                with suppress(OSError):  # on a file system without locks, no draft is taken for abandoned
                    fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # or another writer removed it just before it was locked
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
                    draft.replace(path)
                    return
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give `path` as the file of a system error inside. A failed write, as on a full disk, names none by itself."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def sole_writer(folder: Path, mode: int = 0o777) -> Iterator[None]:
    """Hold `folder` against other commands on this computer, or refuse if one holds it. A kill releases it.

    The folder is made with `mode` if needed, and then removed again if the work fails before anything is written.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, not a folder")
    was_there = folder.exists()
    folder.mkdir(mode, parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        if not (_try_lock(handle) and os.path.samestat(os.fstat(handle), folder.stat())):
            raise InputError(f"{folder}: another hacasdm command is writing there; wait for it, or choose another")
        _remove_abandoned(folder.glob(f".*{_DRAFT_ENDING}"))
        try:
            yield
        except BaseException:
            if not was_there:
                with suppress(OSError):
                    folder.rmdir()
            raise
    finally:
        os.close(handle)


def _try_lock(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove_abandoned(drafts: Iterable[Path]) -> None:
    """Delete what killed writers left. A living one holds a lock on its draft."""
    for draft in drafts:
        with suppress(OSError), draft.open("r+b") as file:
            if _try_lock(file.fileno()):
                draft.unlink()
