"""Nearest-key search: exact in a small map, and in the nearest cells of a large one."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panoloc.maps.distances import LANES, distances, least, turned_towards
from panoloc.methods import Signature

#: Up to this many keys, the search is exact. Beyond, it reads about `SEARCHED` of them.
EXACT, SEARCHED = 160_000, 100_000
# A clear view has a key within this share of its squared distance to the nearest centre. For one
# that has none, cells say little, and so many times more keys are read. Both are from a million
# places in benchmarks/speed.py.
_CLOSE, _WIDER = 0.7, 6
_KEYS_PER_CELL, _MOST_CELLS = 768, 4096
_TRAINING_KEYS_PER_CELL, _TRAINING_ROUNDS = 24, 4
# A block's cell and how many keys it holds. The centres of cells are blocks of this cell.
_BLOCK, _CENTRES = struct.Struct("<iI"), -1


class KeyIndex:
    """Keys in blocks of `LANES`, each block in one cell. It is stored block by block, as it is."""

    def __init__(self, like: NDArray[Any], capacity: int = 4) -> None:
        """`like` is a key of the shape and dtype to hold."""
        self._keys = np.zeros((capacity, len(like), LANES), like.dtype)
        self._squares = np.full((capacity, LANES), np.inf, np.float32)
        self._numbers = np.zeros((capacity, LANES), np.uint32)
        self._cells = np.zeros(capacity, np.int32)
        self._filled = np.zeros(capacity, np.int32)
        self._slots = np.zeros(capacity * LANES, np.uint32)
        self._centre_blocks = np.empty(0, np.intp)
        self._open_blocks: dict[int, int] = {}
        self.count = self.blocks = 0
        self.searched = SEARCHED
        self.changed: set[int] = set()

    def keys(self, numbers: NDArray[np.intp]) -> NDArray[Any]:
        block, lane = np.divmod(self._slots[numbers], LANES)
        return np.asarray(self._keys[block, :, lane])

    def nearest(self, query: Signature, count: int) -> NDArray[np.intp]:
        """The numbers of the `count` nearest keys, nearest first."""
        if not self._centre_blocks.size:
            return self._nearest_in(np.arange(self.blocks), query, count)[0]
        centres = self._distances(query, self._centre_blocks).ravel()
        found, apart = self._nearest_in(self._first_blocks(centres, self.searched), query, count)
        if apart <= _CLOSE * centres.min():
            return found
        return self._nearest_in(self._first_blocks(centres, _WIDER * self.searched), query, count)[
            0
        ]

    def add(self, key: NDArray[Any], circular: bool) -> None:
        """Give the next number to `key`."""
        self._put(key, self.count, self._cell_of(key, circular))
        self.count += 1
        # Cells are found anew each time the map has grown fourfold, up to a limit.
        cells = LANES * len(self._centre_blocks)
        if self.count > max(EXACT, 4 * _KEYS_PER_CELL * cells) and cells < _MOST_CELLS:
            self._divide(circular)

    def pack(self, block: int) -> bytes:
        filled = self._filled[block]
        numbers = self._numbers[block, :filled].astype("<u4").tobytes()
        keys = self._keys[block, :, :filled].tobytes()
        return _BLOCK.pack(self._cells[block], filled) + numbers + keys

    @classmethod
    def unpack(
        cls, like: NDArray[Any], records: Iterable[bytes], blocks: int, count: int
    ) -> KeyIndex:
        """Raises ValueError, IndexError or struct.error for records that make no sense."""
        index = cls(like, blocks)
        index.count, index.blocks = count, blocks
        for block, data in enumerate(records):
            cell, filled = index._cells[block], index._filled[block] = _BLOCK.unpack_from(data)
            index._numbers[block, :filled] = np.frombuffer(data, "<u4", filled, _BLOCK.size)
            stored = np.frombuffer(data, like.dtype, offset=_BLOCK.size + 4 * filled)
            index._keys[block, :, :filled] = keys = stored.reshape(len(like), filled)
            index._squares[block, :filled] = _squares(keys)
            index._open_blocks[cell] = block
        index._centre_blocks = np.flatnonzero(index._cells == _CENTRES)
        used = (np.arange(LANES) < index._filled[:, None]) & (index._cells != _CENTRES)[:, None]
        numbers = index._numbers[used]
        index._slots[numbers] = np.flatnonzero(used)
        most_cells = max(1, LANES * len(index._centre_blocks))
        if len(numbers) != count or numbers.max() >= count:
            raise ValueError("keys and places don't agree")
        if index._cells.min() < _CENTRES or index._cells.max() >= most_cells:
            raise ValueError("a block has no cell")
        return index

    def _distances(self, query: Signature, blocks: NDArray[np.intp]) -> NDArray[np.float32]:
        return distances(query, self._keys, self._squares, blocks)

    def _nearest_in(
        self, blocks: NDArray[np.intp], query: Signature, count: int
    ) -> tuple[NDArray[np.intp], float]:
        """The numbers of the nearest keys, and the squared distance to the first."""
        apart = self._distances(query, blocks)
        return least(apart, self._numbers, blocks, count), float(apart.min(initial=np.inf))

    def _first_blocks(self, centres: NDArray[np.float32], keys: int) -> NDArray[np.intp]:
        """Those of the cells whose centres are least far off, up to about so many keys."""
        cells, wanted = self._cells[: self.blocks], keys // LANES
        ranks = np.append(centres, np.inf)[cells]
        last = np.partition(ranks, wanted)[wanted] if wanted < len(ranks) else np.inf
        return np.flatnonzero((ranks <= last) & (cells != _CENTRES))

    def _cell_of(self, key: NDArray[Any], circular: bool) -> int:
        if not self._centre_blocks.size:
            return 0
        query = Signature(key, circular=circular)
        return int(self._distances(query, self._centre_blocks).argmin())

    def _put(self, key: NDArray[Any], number: int, cell: int) -> None:
        block = self._open_blocks.get(cell)
        if block is None or self._filled[block] == LANES:
            if self.blocks == len(self._keys):
                self._grow()
            block = self._open_blocks[cell] = self.blocks
            self._cells[block] = cell
            self.blocks += 1
        lane = self._filled[block]
        self._keys[block, :, lane], self._numbers[block, lane] = key, number
        self._squares[block, lane] = _squares(key[:, None])[0]
        self._filled[block] += 1
        self.changed.add(block)
        if cell != _CENTRES:
            self._slots[number] = block * LANES + lane

    def _grow(self) -> None:
        more = len(self._keys) // 4 + 4
        # In place, since a copy would double the memory of a large map.
        for array in self._keys, self._squares, self._numbers, self._cells, self._filled:
            array.resize((len(array) + more, *array.shape[1:]), refcheck=False)
        self._squares[-more:] = np.inf
        self._slots.resize(self._squares.size, refcheck=False)

    def _divide(self, circular: bool) -> None:
        """k-means, with each key turned to face its centre. Index libraries can't do that."""
        cells = min(_MOST_CELLS, max(1, self.count // _KEYS_PER_CELL // LANES) * LANES)
        chosen = np.random.default_rng(0).permutation(self.count)[: cells * _TRAINING_KEYS_PER_CELL]
        sample = self.keys(chosen).astype(np.float32)
        centres = sample[:cells].copy()
        for _ in range(_TRAINING_ROUNDS):
            divided = self._with_centres(centres)
            members = np.array([divided._cell_of(key, circular) for key in sample])
            aligned = turned_towards(sample, centres[members]) if circular else sample
            np.add.at(centres, members, aligned)
            centres /= np.bincount(members, minlength=cells)[:, None] + 1
        divided = self._with_centres(centres)
        for number, key in enumerate(self._every_key()):
            divided._put(key, number, divided._cell_of(key, circular))
        divided.count = self.count
        vars(self).update(vars(divided))

    def _with_centres(self, centres: NDArray[np.float32]) -> KeyIndex:
        index = KeyIndex(self._keys[0, :, 0])
        if self._keys.dtype.kind == "i":
            centres = np.rint(centres).clip(-127, 127)
        for cell, centre in enumerate(centres):
            index._put(centre, cell, _CENTRES)
        index._centre_blocks = np.arange(index.blocks)
        return index

    def _every_key(self) -> Iterator[NDArray[Any]]:
        for start in range(0, self.count, 4096):
            yield from self.keys(np.arange(start, min(start + 4096, self.count)))


def _squares(keys: NDArray[Any]) -> NDArray[np.float32]:
    floats = keys.astype(np.float32)
    return np.asarray(np.einsum("ij,ij->j", floats, floats))
