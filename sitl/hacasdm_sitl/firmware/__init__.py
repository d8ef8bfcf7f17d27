"""Real autopilot binaries: running them out of harm's way, and being their sensors and motors."""
