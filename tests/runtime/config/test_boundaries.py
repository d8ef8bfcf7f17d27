import io
import zipfile

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.findings import examine
from hacasdm_runtime.config.site import DEFAULT_FRAME
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.errors import InputError

FIELD = [(-30, -30), (90, -30), (90, 30), (-30, 30)]
POND = [(20, 10), (30, 10), (30, 20)]


def lines(points, form="{0:.8f} {1:.8f}\n"):
    return "".join(form.format(*DEFAULT_FRAME.to_global(north, east, 0)) for north, east in points)


def polygon(outline, *holes, form="{1:.8f},{0:.8f},0 "):
    ring = "<{0}BoundaryIs><LinearRing><coordinates>\n{1}</coordinates></LinearRing></{0}BoundaryIs>".format
    rings = [ring("outer", lines(outline, form)), *(ring("inner", lines(hole, form)) for hole in holes)]
    return f"<Placemark><name>Lärche</name><Polygon>{''.join(rings)}</Polygon></Placemark>"


def kml(content):
    return f'<?xml version="1.0"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{content}</Document></kml>'


def kmz(text, name="doc.kml"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return packed.getvalue()


CLOSED = FIELD + FIELD[:1]
FORMS = {
    "closed.poly": "#saved by a ground station\r\n" + lines(CLOSED),
    "open.POLY": lines(FIELD, "{0:.8f}, {1:.8f}\n"),
    "commas.poly": lines(CLOSED).replace(".", ","),
    "closed.fen": lines([(0, 0), *CLOSED], "{0:.8f}\t{1:.8f}\n"),
    "open.fen": lines([(0, 0), *FIELD]),
    "renamed.fen": lines(CLOSED),
    "mavproxy.txt": lines([(0, 0), *CLOSED]),
    "earth.kml": kml("<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark>" + polygon(CLOSED)),
    "spaced.xml": f"<kml>{polygon(FIELD, form='{1:.8f}, {0:.8f} ')}</kml>",
    "earth.kmz": kmz(kml(polygon(CLOSED))),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_one_boundary_of_four_corners_and_fences_a_site(write, site_dir, name):
    path = write(FORMS[name], name)
    found = examine(path)
    assert (found.kind, found.fences, found.zones[0].keep_in) == ("fence", 1, True)
    assert found.zones[0].ring == pytest.approx(np.subtract(FIELD, FIELD[0]), abs=0.02)
    text = (site_dir / "site.toml").read_text().replace("\nboundary_m", f'\nfile = "{path}"\n# boundary_m')
    (site_dir / "site.toml").write_text(text)
    assert load_site(site_dir).fence[0] == pytest.approx(np.array(FIELD), abs=0.01)


@pytest.mark.parametrize("name", ["field.poly", "field.fen", "field.kml"])
def test_sample_field(samples, name):
    (zone,) = examine(samples / "cases" / name).zones
    assert (len(zone.ring), *np.ptp(zone.ring, axis=0)) == pytest.approx((4, 120, 60), abs=0.05)


def test_a_hole_is_an_exclusion_zone(write):
    zones = examine(write(kml(polygon(FIELD, POND)), "field.kml")).zones
    assert [(zone.keep_in, round(shapely.Polygon(zone.ring).area, -1)) for zone in zones] == [(True, 7200), (False, 50)]


REFUSALS = [
    ("a.txt", lines([(0, 0), *FIELD]), "end its name in .poly, or in .fen"),
    ("a.poly", lines(FIELD) + "END\n", "line 5: is not 2 numbers"),
    ("a.poly", lines(FIELD[:2]), "3 to 2,000 different corners"),
    ("a.poly", "# nothing yet\n", "no waypoints and no fence"),
    ("a.poly", "6084000 696000\n6084100 696000\n6084100 696100\n", "latitude"),
    ("a.kml", kml(polygon(FIELD) + polygon(POND)), "holds 2 polygons"),
    ("a.kml", kml("<LineString/>"), "holds no polygon"),
    ("a.kml", kml("<Polygon/>"), "has 0 outlines"),
    ("a.kml", kml(polygon(FIELD))[:-9], "not valid KML.*line"),
    ("a.kml", kml(polygon(FIELD, form="{1:.8f},{0:.8f},0,")), "corner 1: is not 3 numbers"),
    ("a.kml", '<!DOCTYPE kml [<!ENTITY a "aaaa">]><kml>&a;</kml>', "has a DOCTYPE"),
    ("a.kml", "<kml>" * 5000, "deeper than the limit"),
    ("a.kmz", FORMS["earth.kmz"][:-30], "not a readable KMZ"),
    ("a.kmz", kmz("", "photo.jpg"), "no .kml document"),
    ("a.kmz", kmz(" " * (17 << 20)), "more than the limit of 16 MiB"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_a_doubtful_boundary_is_refused(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        examine(write(content, name))


@given(st.sampled_from(list(FORMS)), st.integers(0, 500), st.binary(max_size=3))
def test_any_damage_gives_a_valid_boundary_or_a_refusal(tmp_path_factory, name, at, damage):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    path, at = tmp_path_factory.mktemp("fence") / name, at % len(content)
    path.write_bytes(content[:at] + damage + content[at + 2 :])
    try:
        zones = examine(path).zones
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert shapely.Polygon(zones[0].ring).is_valid
