"""The `-journal` file that a crashed writer leaves, which SQLite replays at the next open."""

import struct
from pathlib import Path

# From sqlite.org/fileformat.html. In a journal: where its first page lies. In page 1: how often
# the file has changed, and how many pages it has.
_FIRST_PAGE, _STATE = struct.Struct(">20xI"), struct.Struct(">24x2I")


def journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def has_foreign_journal(path: Path) -> bool:
    """Whether the journal is from before a backup was put in the crashed map's place.

    SQLite knows a journal by its name alone, and would ruin the backup with it.
    """
    try:
        with journal_of(path).open("rb") as journal:
            journal.seek(*_FIRST_PAGE.unpack(journal.read(_FIRST_PAGE.size)))
            page = int.from_bytes(journal.read(4))
            changes, pages = _STATE.unpack(journal.read(_STATE.size))
        with path.open("rb") as file:
            now = _STATE.unpack(file.read(_STATE.size))
    except OSError, struct.error:
        return False  # Someone else has just replayed it, or there is nothing in it to replay.
    # The crash came either before the new page 1 was written, or after.
    return page == 1 and now != (changes, pages) and now[0] != changes + 1
