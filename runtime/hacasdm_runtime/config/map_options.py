"""The flags that say how a stem map or a point cloud is read, and where it lies. `placing` acts on them."""

from dataclasses import dataclass, fields
from typing import Literal

LengthUnit = Literal["mm", "cm", "m", "in", "ft"]


@dataclass(frozen=True)
class MapOptions:
    """How a stem map or a point cloud is read, and where it lies on a site."""

    crs: str | None = None
    """The map's coordinate system, such as EPSG:32755 (UTM zone 55 south), unless the file states it."""
    offset_m: tuple[float, float] | None = None
    """Metres north and east from the site's origin to a local plot's 0, 0. A projected map is shifted by this."""
    rotation_deg: float | None = None
    """The bearing of a local plot's y axis, clockwise from true north."""
    x_column: str | None = None
    """The stem map's column of x, eastings or longitudes, if its header does not say."""
    y_column: str | None = None
    """Its column of y, northings or latitudes."""
    position_unit: LengthUnit | None = None
    """The unit of positions, if the file does not say. By default metres, or the coordinate system's own."""
    diameter_column: str | None = None
    """The stem map's column of trunk diameters, if its header does not say."""
    diameter_unit: LengthUnit | None = None
    """That column's unit, if the header does not say."""

    def given(self) -> list[str]:
        """The flags that are set, as they are typed."""
        return [f"--{field.name.replace('_', '-')}" for field in fields(self) if getattr(self, field.name) is not None]
