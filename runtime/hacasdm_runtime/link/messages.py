"""The MAVLink messages that the project exchanges with autopilots and cameras, and MAVLink's constants as `mav`."""

from hacasdm_runtime.link.mavlink import mav, message_type

COMPANION_COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
AUTOPILOT_COMPONENT = mav.MAV_COMP_ID_AUTOPILOT1

Attitude = message_type("ATTITUDE")
CommandAck = message_type("COMMAND_ACK")
CommandLong = message_type("COMMAND_LONG")
EkfStatusReport = message_type("EKF_STATUS_REPORT")
EstimatorStatus = message_type("ESTIMATOR_STATUS")
ExtendedSysState = message_type("EXTENDED_SYS_STATE")
GlobalPositionInt = message_type("GLOBAL_POSITION_INT")
GpsRawInt = message_type("GPS_RAW_INT")
Heartbeat = message_type("HEARTBEAT")
ObstacleDistance = message_type("OBSTACLE_DISTANCE")
ParamRequestRead = message_type("PARAM_REQUEST_READ")
ParamValue = message_type("PARAM_VALUE")
SetPositionTargetLocalNed = message_type("SET_POSITION_TARGET_LOCAL_NED")
StatusText = message_type("STATUSTEXT")
SysStatus = message_type("SYS_STATUS")
