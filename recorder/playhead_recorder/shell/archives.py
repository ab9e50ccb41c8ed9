"""Unpacks compressed files in memory, so that they can be searched for secrets."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator

from playhead_core.limits import MIB

_MOST_UNPACKED = 16 * MIB
_MOST_PARTS = 10_000
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
# Zstandard, LZ4, 7-Zip, RAR, compress, and git's packs and bundles.
_UNKNOWN = (
    *(b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!", b"\x1f\x9d"),
    *(b"PACK\0", b"# v2 git bundle", b"# v3 git bundle"),
)


def may_hide(data: bytes, is_wanted: Callable[[bytes], bool]) -> bool:
    """Tell whether a file is an archive that holds something wanted, or that cannot be searched."""
    waiting, room, parts = [data], _MOST_UNPACKED, 0
    try:
        while waiting:
            is_plain = True
            for part in _parts(whole := waiting.pop(), room + 1):
                is_plain, room, parts = False, room - len(part), parts + 1
                if room < 0 or parts > _MOST_PARTS:
                    return True
                waiting.append(part)
            if is_plain and whole is not data and is_wanted(whole):
                return True
    except Exception:
        # Each library has errors of its own for an archive that is damaged or encrypted.
        return True
    return False


def _parts(data: bytes, most: int) -> Iterator[bytes]:
    if data.startswith(_UNKNOWN):
        raise ValueError("the standard library cannot read it")
    if data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from (archive.open(each).read(most) for each in archive.infolist())
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            files = (tar.extractfile(each) for each in tar if each.isfile())
            yield from (each.read(most) for each in files if each)
    else:
        for start, opener in _OPENERS.items():
            if data.startswith(start):
                yield opener(io.BytesIO(data)).read(most)
