"""The control rate, which bundles, plans and the swarm link all count in."""

CONTROL_HZ = 10
TICK_S = 1 / CONTROL_HZ
