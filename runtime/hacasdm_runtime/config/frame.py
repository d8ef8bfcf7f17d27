"""The one frame that a whole swarm shares: north, east and down in metres about the site's origin."""

from math import asin, cos, degrees, radians, remainder, sin, sqrt

_EQUATOR_RADIUS_M = 6378137.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3


class Frame:
    """Converts between WGS 84 coordinates and site metres.

    North and east are those of the tangent plane at the origin, taken at the origin's altitude, so a climb moves
    neither. Down is the plain difference in altitude, not the distance from that plane, which is 2 m above the ground
    5 km away: a level formation stays level, and a height means the same everywhere.
    """

    def __init__(self, latitude_deg: float, longitude_deg: float, altitude_m: float) -> None:
        self.latitude_deg = latitude_deg
        self.longitude_deg = longitude_deg
        self.altitude_m = altitude_m  # above mean sea level, as GLOBAL_POSITION_INT has it
        latitude = radians(latitude_deg)
        self._sin, self._cos = sin(latitude), cos(latitude)
        self._from_axis, self._from_equator = self._meridian_point(latitude)
        flattening = (1 - _ECCENTRICITY_SQUARED) / (1 - _ECCENTRICITY_SQUARED * self._sin**2) ** 1.5
        self._metres_per_radian = _EQUATOR_RADIUS_M * flattening + altitude_m

    def __repr__(self) -> str:
        return f"Frame({self.latitude_deg}, {self.longitude_deg}, {self.altitude_m})"

    def to_ned(self, latitude_deg: float, longitude_deg: float, altitude_m: float) -> tuple[float, float, float]:
        """North, east and down of a global position in the origin's hemisphere."""
        from_axis, from_equator = self._meridian_point(radians(latitude_deg))
        turn = radians(longitude_deg - self.longitude_deg)
        return self._north(from_axis, from_equator, turn), from_axis * sin(turn), self.altitude_m - altitude_m

    def to_global(self, north: float, east: float, down: float) -> tuple[float, float, float]:
        """Latitude, longitude and altitude of a site position. Undoes `to_ned` to a millimetre within 20 km."""
        latitude = radians(self.latitude_deg) + north / self._metres_per_radian
        for _ in range(3):
            from_axis, from_equator = self._meridian_point(latitude)
            turn = asin(east / from_axis)
            latitude += (north - self._north(from_axis, from_equator, turn)) / self._metres_per_radian
        return degrees(latitude), remainder(self.longitude_deg + degrees(turn), 360.0), self.altitude_m - down

    def _meridian_point(self, latitude: float) -> tuple[float, float]:
        """Distances from the Earth's axis and from the equator's plane, at the origin's altitude."""
        sine = sin(latitude)
        normal = _EQUATOR_RADIUS_M / sqrt(1 - _ECCENTRICITY_SQUARED * sine * sine)
        return (
            (normal + self.altitude_m) * cos(latitude),
            (normal * (1 - _ECCENTRICITY_SQUARED) + self.altitude_m) * sine,
        )

    def _north(self, from_axis: float, from_equator: float, turn: float) -> float:
        return self._cos * (from_equator - self._from_equator) - self._sin * (from_axis * cos(turn) - self._from_axis)
