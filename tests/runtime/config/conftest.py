import pytest

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.site_writer import init_site


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a scratch file, exactly as given."""

    def write_file(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def site_dir(tmp_path):
    init_site(tmp_path / "field", paper_fleet())
    return tmp_path / "field"
