"""What learns: imitation, skills, the allocator and the cognition losses."""
