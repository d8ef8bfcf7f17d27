"""How good the position is, by what the GNSS receivers report. Not knowing is worse than the last report, and grows."""

from math import inf

from hacasdm_runtime.link.mavlink import Message
from hacasdm_runtime.link.messages import mav

_WORST_M = 100.0
_REPORT_LASTS_S = 1.5
_COASTING_MPS, _COASTING_MPS2 = 0.1, 0.05  # how fast an estimator's error may grow by inertia alone
_TYPICAL_M = {mav.GPS_FIX_TYPE_RTK_FIXED: 0.05, mav.GPS_FIX_TYPE_RTK_FLOAT: 0.5}  # of a receiver that states none
_TYPICAL_PLAIN_M = 2.0


class Receiver:
    """One receiver's GPS_RAW_INT or GPS2_RAW."""

    def __init__(self) -> None:
        self._accuracy_m: float | None = None
        self._good_until_s = inf

    def read(self, message: Message, now_s: float) -> None:
        if message.fix_type >= mav.GPS_FIX_TYPE_3D_FIX:
            self._accuracy_m = message.h_acc / 1000 or _TYPICAL_M.get(message.fix_type, _TYPICAL_PLAIN_M)
            self._good_until_s = now_s + _REPORT_LASTS_S
        else:
            self._good_until_s = min(self._good_until_s, now_s)

    def accuracy_m(self, now_s: float) -> float | None:
        """A standard deviation, or None if it has never had a fix."""
        if self._accuracy_m is None:
            return None
        unaided_s = max(now_s - self._good_until_s, 0.0)
        return min(self._accuracy_m + (_COASTING_MPS + _COASTING_MPS2 * unaided_s) * unaided_s, _WORST_M)
