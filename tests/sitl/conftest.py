import pytest
from rig import straight_site

from hacasdm_runtime.config.site_writer import save_site


@pytest.fixture
def short_site(tmp_path):
    """Two drones, and 8 m of route at a bearing of 1 radian."""
    save_site(straight_site(drones=2, length_m=8.0, heading=1.0, height_m=2.5), tmp_path / "site")
    return tmp_path / "site"
