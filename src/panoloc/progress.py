"""How long work tells its caller how far it is."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    """Passes `items` through while it shows them being counted."""

    def __call__[Item](
        self, items: Iterable[Item], task: str, total: int | None
    ) -> Iterable[Item]: ...


def silent[Item](items: Iterable[Item], task: str, total: int | None) -> Iterable[Item]:
    return items
