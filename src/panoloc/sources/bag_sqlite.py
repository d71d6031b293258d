"""A ROS 2 bag's SQLite file, read without writing to it or beside it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panoloc.errors import SourceError
from panoloc.sources.bag_index import Messages, Storage, Times, Topic

NO_LOCKS = "win32-none" if os.name == "nt" else "unix-none"


class SqliteStorage(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._tables: dict[str, NDArray[np.int64]] = {}
        with self._opened() as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if not tables >= {"topics", "messages"}:
                raise SourceError(f"{path}: a database, but not a ROS 2 bag; check the path")
            definitions = {}
            if "message_definitions" in tables:  # From Iron on.
                query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1"))
            query = "SELECT id, name, type, serialization_format FROM topics"
            for number, name, kind, encoding in database.execute(query):
                self.topics[name] = Topic(kind, encoding, definitions.get(kind, ""))
                if number in counts:
                    self.counts[name] += counts[number]

    def times(self, topic: str) -> Times:
        return self._table(topic)[:, 0]

    def messages(self, topic: str, numbers: Sequence[int]) -> Messages:
        table = self._table(topic)
        with self._opened() as database:
            for number in numbers:
                time, row = table[number].tolist()
                try:
                    query = "SELECT data FROM messages WHERE id = ?"
                    (data,) = database.execute(query, (row,)).fetchone() or (None,)
                except sqlite3.DatabaseError:
                    data = None
                yield time, data

    def _table(self, topic: str) -> NDArray[np.int64]:
        """The time and row of each message. NOT INDEXED: the index of times holds no topics."""
        if topic not in self._tables:
            query = (
                "SELECT timestamp, id FROM messages NOT INDEXED "
                "WHERE topic_id IN (SELECT id FROM topics WHERE name = ?) ORDER BY 1, 2"
            )
            with self._opened() as database:
                self._tables[topic] = np.fromiter(database.execute(query, (topic,)), "2i8")
        return self._tables[topic]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """A crash leaves messages in the write-ahead log, which `immutable` would ignore.

        Even a read-only connection makes a `-shm` file for that log, unless it is exclusive.
        """
        path = self.path.resolve()
        mode = f"mode=ro&vfs={NO_LOCKS}" if log_of(path).exists() else "immutable=1"
        try:
            uri = f"{path.as_uri()}?{mode}"
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
                database.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
                yield database
        except sqlite3.DatabaseError as error:
            raise SourceError(
                f"{self.path}: the bag is damaged or cut short ({error}); "
                "copy it again, or mend it with sqlite3's `.recover`"
            ) from None


def log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-wal")
