"""The MAVLink messages that the project exchanges with autopilots and cameras, and MAVLink's constants as `mav`."""

from hacasdm_runtime.link.mavlink import Message, mav, message_type

COMPANION_COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
AUTOPILOT_COMPONENT = mav.MAV_COMP_ID_AUTOPILOT1

Attitude = message_type("ATTITUDE")
CommandAck = message_type("COMMAND_ACK")
CommandLong = message_type("COMMAND_LONG")
EkfStatusReport = message_type("EKF_STATUS_REPORT")
EstimatorStatus = message_type("ESTIMATOR_STATUS")
ExtendedSysState = message_type("EXTENDED_SYS_STATE")
GlobalPositionInt = message_type("GLOBAL_POSITION_INT")
Gps2Raw = message_type("GPS2_RAW")
GpsRawInt = message_type("GPS_RAW_INT")
Heartbeat = message_type("HEARTBEAT")
LocalPositionNed = message_type("LOCAL_POSITION_NED")
ObstacleDistance = message_type("OBSTACLE_DISTANCE")
ParamRequestRead = message_type("PARAM_REQUEST_READ")
ParamValue = message_type("PARAM_VALUE")
SetPositionTargetLocalNed = message_type("SET_POSITION_TARGET_LOCAL_NED")
StatusText = message_type("STATUSTEXT")
SysStatus = message_type("SYS_STATUS")
Timesync = message_type("TIMESYNC")
Tunnel = message_type("TUNNEL")
V2Extension = message_type("V2_EXTENSION")
Vibration = message_type("VIBRATION")

_TEXT_SIZE = 50  # bytes in one STATUSTEXT
_LONGEST_TEXT = 500


def status_texts(severity: int, text: str, number: int) -> list[Message]:
    """The messages that carry a text. A long one goes in chunks, which share `number`; the last ends in a zero."""
    content = text.encode()
    starts = range(0, len(content) + 1, _TEXT_SIZE)
    shared = number if len(starts) > 1 else 0
    return [StatusText(severity, content[at : at + _TEXT_SIZE], shared, chunk) for chunk, at in enumerate(starts)]


class TextJoiner:
    """Puts the chunks of one sender's STATUSTEXT messages together."""

    def __init__(self) -> None:
        self._text, self._next_chunk = b"", (0, 0)

    def add(self, message: Message) -> bytes:
        """The text so far; nothing if its beginning was lost."""
        chunk = message.text.partition(b"\0")[0]
        if message.chunk_seq == 0:
            self._text = chunk
        elif (message.id, message.chunk_seq) == self._next_chunk:
            self._text = (self._text + chunk)[:_LONGEST_TEXT]
        else:
            return b""
        self._next_chunk = message.id, message.chunk_seq + 1
        return self._text


def ends_text(message: Message) -> bool:
    """Whether no chunk can follow this STATUSTEXT."""
    return message.id == 0 or b"\0" in message.text.ljust(_TEXT_SIZE, b"\0")
