"""What stands in for the world: courses, simulators, emulated autopilots, metrics and reports."""
