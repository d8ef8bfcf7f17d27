"""Flight logs of any format as one kind of record, and a whole swarm's on one clock and frame."""
