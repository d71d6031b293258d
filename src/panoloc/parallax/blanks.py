"""How much of a panorama is blank from top to bottom, as behind a hand or a coat."""

import numpy as np

from panoloc.appearance.edges import Channels
from panoloc.compiled import compiled_brief

_SECTORS = 48
# A sector with less than this share of the mean sector's edges is blank.
_BLANK = 0.33


@compiled_brief
def edged_share(channels: Channels) -> float:
    """The share of the circle that is not blank."""
    kinds, rows, columns = channels.shape
    width, strengths = columns // _SECTORS, np.zeros(_SECTORS, np.float32)
    for y in range(rows):
        line, row = np.zeros(columns, np.float32), np.zeros(_SECTORS, np.float32)
        for c in range(kinds):
            for x in range(columns):
                line[x] += channels[c, y, x]
        for sector in range(_SECTORS):
            for x in range(sector * width, (sector + 1) * width):
                row[sector] += line[x]
        # Each row has lost its mean, so its weakest sector stands for no edges.
        strengths += row - row.min()
    return float((strengths > _BLANK * strengths.mean()).sum() / _SECTORS)
