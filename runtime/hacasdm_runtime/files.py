"""Writing a file so that a crash leaves the old content or the new, never a mix."""

import os
import secrets
from pathlib import Path

MIB = 2**20


def write_atomic(path: Path, content: bytes | str, mode: int = 0o666) -> None:
    """Write `content` to `path`, making its folder if needed. `mode` is narrowed by the umask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
