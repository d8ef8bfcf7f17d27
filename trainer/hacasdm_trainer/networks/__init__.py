"""The networks: a policy for each vehicle class, the critic, the allocator and the skill model."""
