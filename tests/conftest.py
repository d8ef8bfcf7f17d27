import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """The folder of other people's missions, tree maps and logs: $HACASDM_SAMPLES, or ../shared/samples."""
    folder = Path(os.environ.get("HACASDM_SAMPLES") or Path(__file__).resolve().parents[2] / "shared" / "samples")
    if not folder.is_dir():
        pytest.skip(f"no sample files in {folder}")
    return folder


@pytest.fixture(scope="session")
def recordings():
    """The folder of what real firmware sent and did. Its README says how each was made."""
    return Path(__file__).with_name("recordings")
