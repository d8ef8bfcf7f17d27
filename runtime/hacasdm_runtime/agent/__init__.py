"""The onboard agent: a state machine without I/O, and the thin loop that puts it on real links."""
