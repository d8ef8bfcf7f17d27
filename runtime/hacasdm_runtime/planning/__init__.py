"""Where a drone wants to go: the route, its slot in the formation, and the way around what it has mapped."""
