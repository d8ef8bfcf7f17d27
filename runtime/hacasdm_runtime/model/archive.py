"""The zip container of a bundle: reproducible when written, bounded when read, and never extracted to disk."""

import io
import struct
import zipfile
import zlib

from hacasdm_runtime.errors import InputError

MAX_BYTES = 64 << 20  # packed, and again unpacked
MAX_PARTS = 256

_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def pack(parts: dict[str, bytes]) -> bytes:
    """A zip file whose bytes depend on nothing but the parts."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(parts):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, parts[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, bytes]:
    """The parts of a zip file, by name."""
    if len(content) > MAX_BYTES:
        raise InputError(f"larger than the {MAX_BYTES >> 20} MiB that a bundle may have")
    if not content.startswith(b"PK"):
        raise InputError("not a bundle: it is " + ("not a zip file" if content else "empty"))
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            if len(entries) > MAX_PARTS or sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_PARTS} parts or {MAX_BYTES >> 20} MiB")
            if len({entry.filename for entry in entries}) < len(entries):
                raise InputError("altered: two of its parts have the same name")
            return {entry.filename: _read(archive, entry) for entry in entries}
    except InputError:
        raise
    except _DAMAGE as error:
        cause = "its end is missing" if "not a zip file" in str(error) else error
        raise InputError(f"cut short or damaged: {cause}") from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{entry.filename!r} is damaged, or compressed by another method than deflate")
    with archive.open(entry) as part:
        return part.read(entry.file_size + 1)  # a bare read() would inflate more than the declared size
