"""Emulated ArduCopter and PX4, and the camera beside them: MAVLink bytes in, MAVLink bytes out."""
