"""Range images, scans from OBSTACLE_DISTANCE, and scans from depth images that PyBullet renders."""

import math

import numpy as np
import pybullet
import pytest
from rig import pack, pymavlink

from hacasdm_runtime.agent.attitudes import Attitudes
from hacasdm_runtime.agent.camera import CAMERA_MESSAGES, Scanner
from hacasdm_runtime.agent.depth import Pinhole, depth_to_scan, image_messages, scan_message
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Decoder, Encoder
from hacasdm_runtime.perception.range_image import CLEAR, UNKNOWN

CAMERA = Camera(view_deg=72.0, range_m=10.0, thinnest_deg=1.0, rate_hz=10.0, latency_s=0.1)
SOLID = Camera(72.0, 10.0, 1.0, 10.0, 0.1, vertical_view_deg=48.0)


def turning():
    """The telemetry, until 10.2 s, of a vehicle flying north at 2 m/s and turning right past east."""
    frame = Frame(10.0, 20.0, 0.0)
    telemetry = Telemetry(1, frame)
    telemetry.estimator_ok = True
    for step in range(3):
        latitude = round(frame.to_global(0.2 * step, 0, 0)[0] * 1e7)
        fix = messages.GlobalPositionInt(100 * step, latitude, 200_000_000, 0, 0, 200, 0, 0, 8000 + 1000 * step, 1, 1)
        telemetry.read(fix, 10.0 + 0.1 * step)
    return telemetry


def scanner_after(*sent, camera=CAMERA):
    """A scanner at which these messages arrived at 10.2 s."""
    scanner = Scanner(camera)
    for frame in map(Encoder(1, 196).encode, sent):
        scanner.read(Decoder(CAMERA_MESSAGES).decode(frame), frame, 10.2)
    return scanner


def read(message):
    return next(iter(scanner_after(message).images(turning(), 10.2)), None)


def leaning(telemetry):
    for boot_ms, roll, pitch, yaw in ((80, 0.1, -0.2, 3.1), (105, 0.2, -0.1, -3.1)):
        telemetry.read(messages.Attitude(boot_ms, roll, pitch, yaw, 0, 0, 0, 1, 1), 10.2)
    return telemetry


def test_an_image_takes_the_position_and_attitude_of_its_capture_and_waits_for_them():
    ranges = np.full((24, 64), 4.0)
    ranges[0, :3] = math.inf, math.nan, 0.0
    scanner, telemetry = scanner_after(*image_messages(ranges, SOLID, 7.0), camera=SOLID), turning()
    assert scanner.images(telemetry, 10.2) == []
    (image,) = scanner.images(leaning(telemetry), 10.3)
    assert (image.time_s, *image.position) == pytest.approx((10.1, 0.2, 0, 0), abs=0.01)
    assert image.attitude == pytest.approx((0.18, -0.12, -3.1166), abs=1e-4)  # four fifths of the way, through south
    assert image[3:6] == pytest.approx((math.radians(72), math.radians(48), 10), abs=1e-4)
    assert (image.codes.shape, image.codes[0, :4].tolist()) == ((24, 64), [CLEAR, UNKNOWN, 0, 100])


def test_an_image_that_lacks_a_piece_or_shows_nothing_is_dropped():
    whole = image_messages(np.random.default_rng(0).uniform(0, 10, (24, 64)), SOLID, 7.0)
    for sent in (whole[1:], whole[:-1], image_messages(np.full((24, 64), math.nan), SOLID, 7.0)):
        assert scanner_after(*sent, camera=SOLID).images(leaning(turning()), 10.2) == []


def test_an_image_is_cut_to_the_range_of_its_class():
    ranges = np.resize([4.0, 12.0, math.nan, math.inf], (24, 64))
    sent = image_messages(ranges, Camera(72.0, 20.0, 1.0, 10.0, 0.1, 48.0), 7.0)
    (image,) = scanner_after(*sent, camera=SOLID).images(leaning(turning()), 10.2)
    assert (image.reach_m, image.codes[0, :4].tolist()) == (10, [100, CLEAR, UNKNOWN, CLEAR])


def test_a_driver_is_told_of_a_wrong_shape_or_a_planar_class():
    with pytest.raises(InputError, match=r"24 rows by 64 columns, not \(64, 24\)"):
        image_messages(np.ones((64, 24)), SOLID, 1.0)
    with pytest.raises(InputError, match="vertical_view_deg"):
        image_messages(np.ones((24, 64)), CAMERA, 1.0)


def test_past_the_newest_attitude_its_body_rates_carry_it_a_little_way():
    angles, rates, attitudes = (0.5, -0.4, 1.0), np.array([0.3, -0.6, 2.0]), Attitudes()
    attitudes.read(messages.Attitude(1000, *angles, *rates))
    turn = pybullet.getQuaternionFromAxisAngle(rates / np.linalg.norm(rates), 0.02 * np.linalg.norm(rates))
    _, turned = pybullet.multiplyTransforms((0, 0, 0), pybullet.getQuaternionFromEuler(angles), (0, 0, 0), turn)
    assert attitudes.at(1.02) == pytest.approx(pybullet.getEulerFromQuaternion(turned), abs=1e-3)
    assert attitudes.at(0.99) is attitudes.at(1.1) is None


def obstacle_distance(distances, increment=0, increment_f=0.0, offset=0.0, frame=12, reach_cm=1000):
    distances = [*distances, *[65535] * (72 - len(distances))]
    sent = pymavlink.MAVLink_obstacle_distance_message(
        7, 0, distances, increment, 20, reach_cm, increment_f, offset, frame
    )
    return Decoder([messages.ObstacleDistance]).feed(pack(sent, 1, 196))[0]


def bearings_deg(scan, code):
    bearings = scan.attitude[2] + scan.view_rad / 72 * (np.flatnonzero(scan.codes == code) - 35.5)
    return (np.degrees(bearings) % 360).round(2).tolist()


def test_a_scan_takes_the_pose_of_its_capture():
    scan = read(obstacle_distance([400, 1001, 65535, 0], increment=5, offset=-10))
    assert (scan.time_s, *scan.position, *scan[3:6]) == pytest.approx((10.1, 0.2, 0, 0, math.tau, 0, 10), abs=0.01)
    assert (scan.attitude[:2], bearings_deg(scan, 100)) == ((0, 0), [80])
    assert scan.codes[0, :4].tolist() == [100, CLEAR, UNKNOWN, 0]


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({"increment": 5, "frame": 0}, [5]),
        ({"increment": 5, "increment_f": 2.5}, [92.5]),
        ({"increment_f": -2.5, "offset": 30}, [117.5]),
        ({"increment": 15, "frame": 0}, [10, 15, 20]),
        ({"increment_f": -10.0, "frame": 0}, [347.5, 352.5]),
    ],
)
def test_bearings_in_each_layout(layout, expected):
    assert bearings_deg(read(obstacle_distance([1001, 400], **layout)), 100) == expected


@pytest.mark.parametrize(
    "layout", [{"increment": 0}, {"increment_f": math.nan}, {"offset": math.inf}, {"frame": 20}, {"reach_cm": 0}]
)
def test_a_scan_that_cannot_be_placed_is_dropped(layout):
    assert read(obstacle_distance([400], **{"increment": 5} | layout)) is None


def test_a_camera_is_believed_no_farther_than_its_class_or_its_own_word():
    assert read(obstacle_distance([1500], increment=5, reach_cm=2000)).reach_m == 10
    assert read(obstacle_distance([501], increment=5, reach_cm=500)).reach_m == 5


WIDTH, HEIGHT, FOCAL, FAR_M = 200, 150, 100.0, 50.0
LENS = Pinhole(FOCAL, FOCAL, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)


@pytest.fixture(scope="module")
def render():
    """Depth from 2 m above the ground, of a trunk of radius 0.3 m that is 4 m away and 20° to the right."""
    client = pybullet.connect(pybullet.DIRECT)
    bearing = math.radians(20)
    for place, shape in (
        (
            (4 * math.cos(bearing), -4 * math.sin(bearing), 0),
            {"shapeType": pybullet.GEOM_CYLINDER, "radius": 0.3, "length": 20},
        ),
        ((0, 0, -1), {"shapeType": pybullet.GEOM_BOX, "halfExtents": (30, 30, 1)}),
    ):
        look = pybullet.createVisualShape(**shape, physicsClientId=client)
        pybullet.createMultiBody(0, -1, look, place, physicsClientId=client)

    def depth(roll, pitch):
        axes = np.reshape(pybullet.getMatrixFromQuaternion(pybullet.getQuaternionFromEuler((roll, -pitch, 0))), (3, 3))
        eye = np.array([0, 0, 2.0])
        view = pybullet.computeViewMatrix(eye, eye + axes[:, 0], axes[:, 2])
        lens = pybullet.computeProjectionMatrixFOV(
            math.degrees(2 * math.atan(HEIGHT / 2 / FOCAL)), WIDTH / HEIGHT, 0.1, FAR_M
        )
        buffer = np.reshape(
            pybullet.getCameraImage(WIDTH, HEIGHT, view, lens, physicsClientId=client)[3], (HEIGHT, WIDTH)
        )
        return np.where(buffer < 1, FAR_M * 0.1 / (FAR_M - (FAR_M - 0.1) * buffer), np.inf)

    yield depth
    pybullet.disconnect(client)


@pytest.mark.parametrize(("roll", "pitch"), [(0, 0), (0, -0.4), (0.4, 0), (-0.35, 0.3)])
def test_a_depth_image_is_levelled_and_shows_no_ground(render, roll, pitch):
    ranges = depth_to_scan(render(roll, pitch), LENS, roll, pitch, CAMERA)
    trunk = np.flatnonzero(np.isfinite(ranges)) - 35.5  # a degree a sector
    assert (trunk.min(), trunk.max()) == pytest.approx((20 - 4.3, 20 + 4.3), abs=1.2)
    assert np.nanmin(ranges) == pytest.approx(3.7, abs=0.05)
    assert np.isinf(ranges[8:48]).all()
    scan = read(scan_message(ranges, CAMERA, 1.0))
    assert np.mean(bearings_deg(scan, scan.codes.min())) == pytest.approx(90 + 20, abs=1.5)


def test_the_mounts_tilt_adds_to_the_aircrafts(render):
    tilted = depth_to_scan(render(0, -0.1), LENS, 0, -0.4, CAMERA, mount_pitch=0.3)
    assert tilted == pytest.approx(depth_to_scan(render(0, -0.1), LENS, 0, -0.1, CAMERA), abs=1e-3)


def test_what_was_not_measured_is_never_clear(render):
    assert not np.isinf(depth_to_scan(render(0, -0.9), LENS, 0, -0.9, CAMERA)).any()  # the horizon is out of view
    holed = render(0, 0)
    holed[:, :50], holed[:, 50:100] = 0, np.nan
    ranges = depth_to_scan(holed, LENS, 0, 0, CAMERA)
    assert (np.isnan(ranges[:36]).all(), np.isinf(ranges[36:48]).all()) == (True, True)
    assert np.isnan(depth_to_scan(holed, LENS, math.nan, 0, CAMERA)).all()
    assert read(scan_message(ranges, CAMERA, 1.0)).codes[0, 34:38].tolist() == [UNKNOWN, UNKNOWN, CLEAR, CLEAR]
