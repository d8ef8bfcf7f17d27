"""How much charge a pack holds. ArduCopter counts what it has drawn since boot, so to it a half-used pack is full."""

from math import ceil

import numpy as np

FULL_CELL_V = 4.2

_CHARGES = (0.0, 0.05, 0.1, 0.2, 0.5, 0.6, 0.8, 1.0)
_CELL_VOLTS = (3.3, 3.6, 3.69, 3.73, 3.84, 3.87, 4.02, FULL_CELL_V)  # of a lithium-polymer cell at rest
_HIGHEST_CELL_V = 4.25  # a full cell, on a monitor that reads 1% high
_MOST_ODD_CELLS = 5  # larger packs have an even number


def resting_volts(charge: float) -> float:
    """The voltage of a cell at rest that holds this share of its charge."""
    return float(np.interp(charge, _CHARGES, _CELL_VOLTS))


def count_cells(volts: float, full_volts: float) -> int:
    """A pack's cells: from its `full_volts` if that is stated, and otherwise the fewest that could give `volts`."""
    if full_volts > 0:
        return max(round(full_volts / FULL_CELL_V), 1)
    cells = ceil(volts / _HIGHEST_CELL_V)
    return cells + (cells > _MOST_ODD_CELLS and cells % 2)


class ChargeGauge:
    """Starts from the voltage at rest, since it sags under load, and takes off what the autopilot counts from then."""

    def __init__(self) -> None:
        self._uncounted_pct = 0

    def percent(self, counted_pct: int, volts: float | None, full_volts: float, resting: bool) -> int:
        """The charge, or -1 if it is not known. `counted_pct` is -1, and `volts` None, where they are not reported."""
        if resting and volts:
            by_voltage = round(100 * np.interp(volts / count_cells(volts, full_volts), _CELL_VOLTS, _CHARGES))
            if counted_pct < 0:
                return by_voltage
            self._uncounted_pct = max(counted_pct - by_voltage, 0)
        return max(counted_pct - self._uncounted_pct, 0) if counted_pct >= 0 else -1
