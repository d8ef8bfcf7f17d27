"""One short flight, written by hand in each format of log.

The vehicle arms 2 s after its log begins, flies north at 2 m/s and 3 m up, changes mode at 8 s, and disarms at 12 s.
"""

import struct

from pymavlink.dialects.v20 import ardupilotmega as mav
from rig import pack

from hacasdm_runtime.config.frame import Frame

FRAME = Frame(47.4, 8.5, 400.0)
DATE_S = 1_700_000_000  # 2023-11-14 22:13:20 UTC
TICKS = range(141)  # of 0.1 s
_GPS_EPOCH_S, _LEAP_S, _WEEK_S = 315_964_800, 18, 604_800
_STRUCT_CODES = {"Q": "Q", "B": "B", "H": "H", "I": "I", "f": "f", "L": "i", "N": "16s", "Z": "64s"}
_ULOG_CODES = {"uint64_t": "Q", "uint8_t": "B", "float": "f", "double": "d"}


def state_at(tick, east_m):
    """Whether it is armed, its latitude, longitude and altitude, and its speed."""
    armed, north_m, up_m = 20 <= tick < 120, 0.2 * min(max(tick - 20, 0), 100), 0.3 * min(tick - 20, 120 - tick, 10)
    return armed, FRAME.to_global(north_m, east_m, -max(up_m, 0.0)), 2.0 * armed


def telemetry_log(drone_id=1, east_m=0.0, start_s=DATE_S, recorder_error_s=0.0, gnss=True, vehicle=2, **changes):
    """As a ground station records it. `burst` ticks arrive together, and those in `lost` never."""
    burst, lost, records = changes.get("burst", 1), changes.get("lost", ()), []
    for tick in (tick for tick in TICKS if tick not in lost):
        armed, (latitude, longitude, altitude), speed = state_at(tick, east_m)
        boot_ms, place = 50_000 + 100 * tick, (round(latitude * 1e7), round(longitude * 1e7), round(altitude * 1e3))
        down_cmps = 300 * ((110 <= tick < 120) - (20 <= tick < 30))
        said = [
            mav.MAVLink_heartbeat_message(vehicle, 3, 1 + 128 * armed, 11 if tick >= 80 else 4, 4, 3),
            mav.MAVLink_global_position_int_message(boot_ms, *place, 0, round(100 * speed), 0, down_cmps, 9000),
            mav.MAVLink_system_time_message(gnss * (round(start_s * 1e6) + 100_000 * tick), boot_ms),
        ]
        stamp = round((start_s + recorder_error_s) * 1e6) + 100_000 * (tick + -tick % burst)
        records += [stamp.to_bytes(8, "big") + pack(message, drone_id, 1) for message in said]
        if tick == 50 and "agent_says" in changes:
            text = mav.MAVLink_statustext_message(6, changes["agent_says"].encode())
            records.append(stamp.to_bytes(8, "big") + pack(text, drone_id, 191))
    return b"".join(records)


def dataflash_log(drone_id=1, east_m=0.0, start_s=DATE_S, firmware="ArduCopter V4.6.0", gnss=True):
    """As ArduPilot writes it."""
    formats = {
        "PARM": ("QNf", "TimeUS,Name,Value"),
        "MSG": ("QZ", "TimeUS,Message"),
        "MODE": ("QBB", "TimeUS,Mode,ModeNum"),
        "ARM": ("QB", "TimeUS,ArmState"),
        "ERR": ("QBB", "TimeUS,Subsys,ECode"),
        "GPS": ("QBIH", "TimeUS,Status,GMS,GWk"),
        "BAT": ("QBB", "TimeUS,Inst,RemPct"),
        "ATT": ("Qf", "TimeUS,Yaw"),
        "XKF1": ("QBfff", "TimeUS,C,VN,VE,VD"),
        "POS": ("QLLf", "TimeUS,Lat,Lng,Alt"),
    }
    layouts = {
        name: struct.Struct("<" + "".join(map(_STRUCT_CODES.get, codes))) for name, (codes, _) in formats.items()
    }
    described = [(128, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")]
    described += [(number, 3 + layouts[name].size, name, *formats[name]) for number, name in enumerate(formats)]
    records = [b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", *row[:2], *map(str.encode, row[2:])) for row in described]

    def log(tick, name, *values):
        time_us = 50_000_000 + 100_000 * tick
        records.append(b"\xa3\x95" + bytes([list(formats).index(name)]) + layouts[name].pack(time_us, *values))

    log(0, "PARM", b"MAV_SYSID", drone_id)
    log(0, "MODE", 4, 4)
    log(0, "MSG", firmware.encode())
    for tick in TICKS:
        armed, (latitude, longitude, altitude), speed = state_at(tick, east_m)
        week, week_ms = divmod(round(1000 * (start_s - _GPS_EPOCH_S + _LEAP_S)) + 100 * tick, 1000 * _WEEK_S)
        log(tick, "GPS", 3, week_ms * gnss, week * gnss)
        log(tick, "ARM", armed)
        log(tick, "ATT", 90.0)
        for instance in (0, 1):  # only the first battery and the first core count
            log(tick, "BAT", instance, 7 if instance else 90 - tick // 10)
            log(tick, "XKF1", instance, 9.0 if instance else speed, 0.0, 0.0)
        log(tick, "POS", round(latitude * 1e7), round(longitude * 1e7), altitude)
        if tick == 80:
            log(tick, "ERR", 6, 1)
            log(tick, "MODE", 11, 11)
    return b"".join(records)


def ulog(drone_id=1, east_m=0.0, start_s=DATE_S):
    """As PX4 writes it. At 8 s its estimate is reset by 2 m, and a failsafe returns it."""
    topics = {
        "vehicle_status": "uint8_t nav_state;uint8_t arming_state;uint8_t failsafe",
        "vehicle_global_position": "double lat;double lon;float alt",
        "vehicle_local_position": "float vx;float vy;float vz;float heading;uint8_t xy_reset_counter;float[2] delta_xy",
        "vehicle_gps_position": "uint64_t time_utc_usec;uint8_t fix_type",
        "battery_status": "float remaining",
    }
    records = [b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 50_000_000)]

    def add(kind, body):
        records.append(struct.pack("<HB", len(body), ord(kind)) + body)

    def log(tick, name, *values):
        kinds = (field.split()[0] for field in topics[name].split(";"))
        codes = "".join("ff" if kind == "float[2]" else _ULOG_CODES[kind] for kind in kinds)
        add("D", struct.pack(f"<HQ{codes}", list(topics).index(name), 50_000_000 + 100_000 * tick, *values))

    for name, fields in topics.items():
        add("F", f"{name}:uint64_t timestamp;{fields};".encode())
    add("P", b"\x12int32_t MAV_SYS_ID" + struct.pack("<i", drone_id))
    for number, name in enumerate(topics):
        add("A", struct.pack("<BH", 0, number) + name.encode())
    for tick in TICKS:
        (armed, place, speed), late = state_at(tick, east_m), tick >= 80
        log(tick, "vehicle_status", 5 if late else 14, 1 + armed, late)
        log(tick, "vehicle_global_position", *place)
        log(tick, "vehicle_local_position", speed, 0.0, 0.0, 1.5707963, late, 2.0 * late, 0.0)
        log(tick, "vehicle_gps_position", round(start_s * 1e6) + 100_000 * tick, 3)
        log(tick, "battery_status", 0.9 - tick // 10 / 100)
    add("L", b"4" + struct.pack("<Q", 57_000_000) + b"Low battery")
    add("L", b"6" + struct.pack("<Q", 57_000_000) + b"of no concern")
    return b"".join(records)


def save(folder, **contents):
    """Write each as a file, with `_` for the dot in its name, and return the paths."""
    paths = [folder / name.replace("_", ".") for name in contents]
    for path, content in zip(paths, contents.values(), strict=True):
        path.write_bytes(content)
    return paths
