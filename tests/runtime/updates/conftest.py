import pytest
from edge_rig import Field


@pytest.fixture
def field(tmp_path):
    """A site whose edge is running."""
    field = Field(tmp_path)
    with field.serve():
        yield field
