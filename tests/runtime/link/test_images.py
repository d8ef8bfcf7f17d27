"""Range images on the swarm's link, and the scans in logs of its first version."""

import contextlib
import math
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.flightlog.swarm_packets import unpack_old_state
from hacasdm_runtime.link.images import pack_image, unpack_capture, unpack_image
from hacasdm_runtime.perception.range_image import UNKNOWN, RangeImage

CODES = np.random.default_rng(0).integers(0, 251, (24, 64), np.uint8)
IMAGE = RangeImage(9.9, (1.0, -2.0, -3.0), (0.1, -0.2, 1.5 * math.pi), 2.0, 1.0, 6.0, CODES)


def test_an_image_by_hand():
    body = pack_image(IMAGE, 10.0)
    assert body[:26].hex(" ") == "64 00 e8 03 00 00 30 f8 ff ff 48 f4 ff ff e8 03 30 f8 a4 c2 20 4e 10 27 58 02"
    assert zlib.decompress(body[26:], -15) == CODES.tobytes()
    read = unpack_image(body, 20.0)
    assert read[:6] == (pytest.approx(19.9), (1, -2, -3), (0.1, -0.2, -1.5708), 2, 1, 6)
    assert np.array_equal(read.codes, CODES) and read.codes.flags.writeable


def test_a_planar_scan_is_one_row_and_a_code_without_meaning_is_unknown():
    scan = IMAGE._replace(vertical_view_rad=0.0, codes=np.arange(184, 256, dtype=np.uint8)[None])
    assert unpack_image(pack_image(scan, 10.0), 10.0).codes[0, -6:].tolist() == [250, *[UNKNOWN] * 3, 254, UNKNOWN]


@pytest.mark.parametrize("size", [0, 72, 1535, 1537, 3_000_000])
def test_an_image_of_another_size_is_refused(size):
    with pytest.raises(ValueError, match="another size"):
        unpack_image(pack_image(IMAGE, 10.0)[:26] + zlib.compress(bytes(size), wbits=-15), 10.0)


@given(st.integers(0, 1600), st.binary(max_size=30))
def test_a_damaged_body_is_read_or_refused(place, junk):
    body = pack_image(IMAGE, 10.0)
    for damaged in (body[:place] + junk, body[:place] + junk + body[place + len(junk) :]):
        with contextlib.suppress(ValueError):
            assert unpack_image(damaged, 10.0).reach_m > 0
        with contextlib.suppress(ValueError):
            assert unpack_capture(damaged).reach_m > 0


def test_a_state_of_the_first_version_gives_a_planar_image():
    body = bytes.fromhex(
        "05 07 05 00 00 00 00 00 00 00 00 00 00 00 00 05 0d 0f e8 03 00 00 30 f8 ff ff 48 f4 ff ff fa 00 00 00 ff ff "
        "64 00 ce ff e7 ff 5c 3d d0 07 58 02"
    )
    state, scan = unpack_old_state(body + bytes(range(72)), 20.0)
    assert state == (5, True, True, 0b101, 3.333, (1.0, -2.0, -3.0), (2.5, 0.0, -0.01), b"")
    assert (scan.time_s, *scan.position, *scan[3:6]) == pytest.approx((19.9, 0.5, -2.25, -3, 1.44, 0, 6))
    assert scan.attitude == pytest.approx((0, 0, math.pi / 2 + 35.5 * 0.02), abs=1e-4)
    assert scan.codes.tolist() == [list(range(72))]
    assert unpack_old_state(body[:36], 20.0) == (state, None)
