import math

import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.frame import Frame

origins = st.tuples(st.floats(-80, 80), st.floats(-180, 180), st.floats(-400, 5000))
offsets = st.floats(-14_000, 14_000)


def test_a_thousandth_of_a_degree_at_the_equator():
    # WGS 84: a degree of the meridian is 110,574.3 m there, and of the equator 111,319.5 m.
    assert Frame(0, 10, 0).to_ned(0.001, 10.001, 7) == pytest.approx((110.5743, 111.3195, -7), abs=1e-3)
    assert Frame(0, 10, 0).to_ned(-0.001, 9.999, -7) == pytest.approx((-110.5743, -111.3195, 7), abs=1e-3)


def test_the_date_line_is_no_seam():
    frame = Frame(0, 179.9995, 0)
    assert frame.to_ned(0, -179.9995, 0)[1] == pytest.approx(111.3195, abs=1e-3)
    assert frame.to_global(0, 111.3195, 0)[1] == pytest.approx(-179.9995, abs=1e-8)


@given(origins, offsets, offsets, st.floats(-500, 500))
def test_agrees_with_pymap3d_and_inverts_itself(origin, north, east, down):
    frame = Frame(*origin)
    latitude, longitude, altitude = frame.to_global(north, east, down)
    assert frame.to_ned(latitude, longitude, altitude) == pytest.approx((north, east, down), abs=1e-3)
    assert pymap3d.geodetic2ned(latitude, longitude, origin[2], *origin)[:2] == pytest.approx((north, east), abs=1e-3)


def test_heights_hold_over_kilometres_where_the_tangent_plane_is_metres_off():
    origin, far = (47.4, 8.5, 489.0), (47.45, 8.55, 509.0)
    assert Frame(*origin).to_ned(*far)[2] == -20
    assert pymap3d.geodetic2ned(*far, *origin)[2] > -17


def test_vehicles_on_uneven_pads_keep_their_spacing_through_mavlink_integers():
    site = (47.4, 8.5, 489.0)
    pads = [(0, 5.0 * k, -0.75 * k) for k in range(5)]
    for pad in pads:
        latitude, longitude, altitude = pymap3d.ned2geodetic(*pad, *site)
        reported = (round(latitude * 1e7) / 1e7, round(longitude * 1e7) / 1e7, round(altitude * 1e3) / 1e3)
        assert math.dist(Frame(*site).to_ned(*reported), pad) < 0.01
