"""The map file: numbered, checksummed records in SQLite. The only SQL."""

import contextlib
import functools
import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from panoloc.errors import MapError
from panoloc.maps.journal import has_foreign_journal, journal_of

log = logging.getLogger(__name__)

APPLICATION_ID = int.from_bytes(b"PLOC")
FORMAT_VERSION = 2
#: The tables, and the most bytes in one record of each.
LARGEST = {
    "header": 2**23,
    "arrays": 2**28,
    "passes": 2**27,
    "blocks": 2**25,
    "places": 2**16,
    "edges": 2**16,
    "details": 2**22,
    "views": 2**19,
    "landmarks": 2**16,
    "codes": 2**16,
    "labels": 2**28,
}
#: Seconds to wait for another program: usually, and when giving up would lose a drive.
WAIT, LONG_WAIT = 20.0, 600.0
BUSY = "another program is writing the map; try again when it is done"

_COLUMNS = "(id INTEGER PRIMARY KEY, crc INTEGER, data BLOB)"
_BATCH_BYTES = 2**28
_ROW_OVERHEAD = 32
# SQLite can't be interrupted while it waits, so it does that only briefly.
_SHORT_WAIT = 0.1
# What SQLite raises for a damaged file.
_FAILURES = (sqlite3.Error, UnicodeDecodeError, MemoryError)
_WHICH_MAP = "name the map first, or make one with `panoloc build`"
_NOT_A_MAP = f"not a panoloc map; {_WHICH_MAP}"
_REPLACED = "the file was moved or replaced meanwhile, so nothing was changed; try again"
_CAUSES = {
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_FULL: "the disk is full, so nothing was changed; free some space",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; check it",
    sqlite3.SQLITE_READONLY: "the map needs writing here; copy it, and any -journal file "
    "beside it, to a folder that you can write to",
    sqlite3.SQLITE_READONLY_DBMOVED: _REPLACED,
    sqlite3.SQLITE_CANTOPEN: "the file can't be opened; check its folder and permissions",
    sqlite3.SQLITE_NOTADB: _NOT_A_MAP,
}


class MapFile:
    """An open file. Any thread may use it.

    Attributes:
        salt: Goes into each checksum, so that a record from another map is noticed.
        wait: Seconds to wait for another program's lock.
        version: The format that the file has.
    """

    largest = LARGEST

    def __init__(self, path: Path, mode: str, location: Path | None = None) -> None:
        """`mode` is SQLite's. `location` is where a draft lies until it takes the name `path`."""
        self.path, self.salt, self.wait, self.version = path, 0, WAIT, FORMAT_VERSION
        self.location = (location or path).resolve()
        self._mode = mode
        self._schemas: tuple[str, ...] = ("main",)
        self._lock = threading.RLock()
        self._identity = _identity(self.location)
        try:
            self._db = sqlite3.connect(
                f"{self.location.as_uri()}?mode={mode}",
                uri=True,
                timeout=_SHORT_WAIT,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise self._explained(error) from error
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST["places"])

    @classmethod
    def open(cls, path: Path, mode: str = "ro") -> Self:
        """A map of any released format. Only today's has had its tables checked."""
        if not path.is_file():
            raise MapError(f"{path}: no such map; {_WHICH_MAP}")
        if mode != "ro":
            # A writer would replay whatever journal it found. A reader looks at it first.
            cls.open(path).close()
        file = cls(path, mode)
        try:
            file._check_format()
        except BaseException:
            file.close()
            raise
        return file

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def size(self) -> int:
        """In bytes."""
        return int(self._run("PRAGMA page_count")[0][0] * self._run("PRAGMA page_size")[0][0])

    def get(self, table: str, numbers: Sequence[int]) -> list[bytes]:
        """These records, each checked."""
        return self.get_together((table,), numbers)[0]

    def get_together(self, tables: tuple[str, ...], numbers: Sequence[int]) -> list[list[bytes]]:
        """`get` for each table, in one statement: that costs more than its few rows do."""
        sql = _selection(self._schemas, tables, len(numbers))
        rows = self._run(sql, numbers, max(tables, key=self.largest.__getitem__)) if numbers else []
        found = []
        for column, table in enumerate(tables):
            seed = self._seed(table)
            records = [row[2 * column + 1] for row in rows]
            for number, row, data in zip(numbers, rows, records, strict=True):
                if type(data) is not bytes or row[2 * column] != _crc(number, data, seed):
                    fault = "missing" if data is None else "altered"
                    raise self.damaged(f"record {number} of its {table} is {fault}")
            found.append(records)
        return found

    def batches(self, table: str, count: int) -> Iterator[list[bytes]]:
        """Records 0 to `count`, in little memory and without keeping a writer waiting."""
        step = _BATCH_BYTES // self.largest[table]
        for start in range(0, count, step):
            yield self.get(table, range(start, min(start + step, count)))

    def scan(self, table: str, count: int) -> Iterator[bytes]:
        for batch in self.batches(table, count):
            yield from batch

    def put(self, table: str, number: int, data: bytes) -> None:
        if len(data) > self.largest[table]:
            raise MapError(
                f"{self.path}: record {number} of its {table} would take {len(data):,} bytes, "
                f"and the limit is {self.largest[table]:,}; use shorter names or a smaller method"
            )
        row = (number, _crc(number, data, self._seed(table)), data)
        self._run(f"REPLACE INTO {self._schemas[-1]}.{table} VALUES (?, ?, ?)", row, table)

    def check_tables(self, version: int) -> None:
        tables = {sql for (sql,) in self._run("SELECT sql FROM sqlite_master LIMIT 100")}
        if self.version != version or tables != set(map(_creation, self.largest)):
            raise self.damaged("its tables are not a map's")

    def check_structure(self) -> None:
        if self._run("PRAGMA integrity_check(1)", table="arrays") != [("ok",)]:
            raise self.damaged("its pages don't fit together")

    def damaged(self, how: str) -> MapError:
        return MapError(f"{self.path}: the map is damaged ({how}); restore a copy or rebuild it")

    @contextlib.contextmanager
    def transaction(self, kind: str = "DEFERRED") -> Iterator[None]:
        """Read one state of the file; or, as IMMEDIATE, change it wholly or not at all."""
        self._run(f"BEGIN {kind}")
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            with self._lock, contextlib.suppress(sqlite3.Error):
                self._db.rollback()
            raise

    @contextlib.contextmanager
    def creating(self) -> Iterator[None]:
        """Fill an empty file, which stays locked until it is closed."""
        # Records of a few kilobytes waste least in small pages.
        self._set("page_size = 1024", "journal_mode = MEMORY", "locking_mode = EXCLUSIVE")
        with self.transaction("IMMEDIATE"):
            self._run(f"PRAGMA application_id = {APPLICATION_ID}")
            self._run(f"PRAGMA user_version = {FORMAT_VERSION}")
            for table in sorted(LARGEST):
                self._run(_creation(table))
            yield

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Change the file in one transaction, keeping other writers out all the while.

        Readers are locked out from the first page written. So changes wait in temporary tables,
        and are copied over at the end.
        """
        self._set("synchronous = EXTRA")
        for table in LARGEST:
            self._run(f"CREATE TEMP TABLE {table} {_COLUMNS}")
        self._schemas = ("main", "temp")
        with self.transaction("IMMEDIATE"):
            yield
            # This puts page 1 first in the journal, where `has_foreign_journal` looks.
            self._run(f"PRAGMA user_version = {FORMAT_VERSION}")
            for table in LARGEST:
                self._run(f"REPLACE INTO main.{table} SELECT * FROM temp.{table}", table=table)

    def lock(self) -> bool:
        """Keep writers out until closed, and undo a crashed one's work. False if one is at work."""
        try:
            self._run("BEGIN IMMEDIATE")
        except MapError as error:
            # Nobody can be writing what can't be read as a map.
            return _code(error.__cause__) & 0xFF != sqlite3.SQLITE_BUSY
        return True

    def _set(self, *settings: str) -> None:
        # A replaced record must not linger where damage could bring it back.
        for setting in *settings, "secure_delete = ON":
            self._run(f"PRAGMA {setting}")

    def _check_format(self) -> None:
        if self._run("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise MapError(f"{self.path}: {_NOT_A_MAP}")
        [(version,)] = self._run("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise MapError(
                f"{self.path}: the map has format {version}, but this panoloc reads format "
                f"{FORMAT_VERSION}; upgrade panoloc"
            )
        self._run("PRAGMA cell_size_check = ON")
        self.version = version
        if not 0 < version < FORMAT_VERSION:
            self.check_tables(FORMAT_VERSION)

    def _seed(self, table: str) -> int:
        return zlib.crc32(f"{table} ".encode(), 0 if table == "header" else self.salt)

    def _run(
        self, sql: str, values: Sequence[object] = (), table: str = "places"
    ) -> list[tuple[Any, ...]]:
        """Rows may be as large as those of `table`. Waits for other programs."""
        start, told = time.monotonic(), False
        with self._lock:
            while True:
                try:
                    self._db.setlimit(
                        sqlite3.SQLITE_LIMIT_LENGTH, self.largest[table] + _ROW_OVERHEAD
                    )
                    return self._db.execute(sql, values).fetchall()
                except _FAILURES as error:
                    waited = time.monotonic() - start
                    if waited >= self.wait or not self._may_retry(_code(error)):
                        raise self._explained(error) from error
                if waited > 1 and not told:
                    log.info("%s: waiting for another program that uses the map.", self.path)
                    told = True

    def _may_retry(self, code: int) -> bool:
        if code == sqlite3.SQLITE_READONLY_ROLLBACK and self._mode == "ro":
            # A writer crashed, and only another writer can undo its work.
            if has_foreign_journal(self.location):
                raise MapError(
                    f"{journal_of(self.location)} is left from a crash of another file of that "
                    "name, and would damage this map; delete it"
                )
            with contextlib.closing(MapFile(self.path, "rw", self.location)) as writer:
                writer._run("PRAGMA application_id")
            return True
        if self._mode == "rw" and self._identity != _identity(self.location):
            # Trying again could take the new file's journal for our own.
            raise MapError(f"{self.path}: {_REPLACED}")
        return code & 0xFF == sqlite3.SQLITE_BUSY

    def _explained(self, error: Exception) -> MapError:
        if isinstance(error, sqlite3.ProgrammingError):
            return MapError(f"{self.path}: the map was closed; open it again")
        if isinstance(error, MemoryError):
            return MapError(f"{self.path}: memory ran out; free some, or check the map for damage")
        if cause := _CAUSES.get(_code(error)) or _CAUSES.get(_code(error) & 0xFF):
            return MapError(f"{self.path}: {cause}")
        too_big = _code(error) == sqlite3.SQLITE_TOOBIG
        return self.damaged("a record is too large" if too_big else "cut short or written over")


def _creation(table: str) -> str:
    return f"CREATE TABLE {table} {_COLUMNS}"


def _crc(number: int, data: bytes, seed: int) -> int:
    return zlib.crc32(b"%d " % number + data, seed)


@functools.lru_cache(256)
def _selection(schemas: tuple[str, ...], tables: tuple[str, ...], count: int) -> str:
    """A row for each of `count` numbers: each table's crc and data, a later schema's first."""
    columns, joins = [], []
    for table in tables:
        names = [f"{schema}.{table}" for schema in reversed(schemas)]
        joins += [f"LEFT JOIN {name} ON {name}.id = column1" for name in names]
        for field in "crc", "data":
            columns.append(f"coalesce({', '.join(f'{name}.{field}' for name in names)}, NULL)")
    return (
        f"SELECT {', '.join(columns)} FROM (VALUES {','.join(['(?)'] * count)}) {' '.join(joins)}"
    )


def is_map(path: Path) -> bool:
    """By its first bytes, so that a damaged or locked map counts too."""
    with path.open("rb") as file:
        head = file.read(72)
    return head.startswith(b"SQLite format 3") and int.from_bytes(head[68:]) == APPLICATION_ID


def _identity(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0)
