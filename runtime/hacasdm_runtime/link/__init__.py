"""Everything on a wire: MAVLink frames, transports, flight logs and the signed swarm protocol."""
