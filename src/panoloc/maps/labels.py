"""The index that finds a label's places without reading every place."""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from panoloc.maps.file import MapFile

#: Records in the index. They add under 1 KB to a small map, and with a million different labels
#: a look-up reads 200 KB.
BUCKETS = 64
_ENTRY = np.dtype([("place", "<u4"), ("hash", "<u8")])


def plain(label: str) -> str:
    """What is left of a label when letter case, spacing and Unicode's spellings don't count."""
    return unicodedata.normalize("NFC", " ".join(label.split())).casefold()


def label_hash(label: str) -> int:
    text = plain(label).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(text).digest()[:8], "little")


def pack_index(labels: Mapping[str, Iterable[int]]) -> list[bytes]:
    """Every record of the index, from the places that have each label."""
    buckets: list[dict[int, int]] = [{} for _ in range(BUCKETS)]
    for label, places in labels.items():
        hashed = label_hash(label)
        buckets[hashed % BUCKETS].update(dict.fromkeys(places, hashed))
    return list(map(_packed, buckets))


class LabelIndex:
    """A hash table in the map's file. Changes are held until `write`."""

    def __init__(self, file: MapFile) -> None:
        self._file = file
        self._changed: dict[int, dict[int, int]] = {}  # By bucket: each place's hash.

    def find(self, label: str) -> list[int]:
        """The places with this label, in order."""
        hashed = label_hash(label)
        entries = self.entries(hashed % BUCKETS)
        return sorted(entries["place"][entries["hash"] == np.uint64(hashed)].tolist())

    def entries(self, bucket: int) -> NDArray[np.void]:
        if bucket in self._changed:
            return np.frombuffer(_packed(self._changed[bucket]), _ENTRY)
        [data] = self._file.get("labels", [bucket])
        if len(data) % _ENTRY.itemsize:
            raise self._file.damaged("its index of labels makes no sense")
        return np.frombuffer(data, _ENTRY)

    def check(self, labels: Mapping[str, Iterable[int]], places: int) -> None:
        """Raise unless it lists just these. Later places may have been appended meanwhile."""
        for bucket, expected in enumerate(pack_index(labels)):
            entries = self.entries(bucket)
            if entries[entries["place"] < places].tobytes() != expected:
                raise self._file.damaged("its index of labels doesn't fit its places")

    def relabel(self, place: int, old: str, new: str) -> None:
        if old:
            self._changing(label_hash(old)).pop(place, None)
        if new:
            hashed = label_hash(new)
            self._changing(hashed)[place] = hashed

    def write(self) -> None:
        for bucket, hashes in self._changed.items():
            self._file.put("labels", bucket, _packed(hashes))

    def _changing(self, hashed: int) -> dict[int, int]:
        bucket = hashed % BUCKETS
        if bucket not in self._changed:
            self._changed[bucket] = dict(self.entries(bucket).tolist())
        return self._changed[bucket]


def _packed(hashes: Mapping[int, int]) -> bytes:
    return np.array(sorted(hashes.items()), _ENTRY).tobytes()
