"""The ground server: skills for the swarm, the store of bundles, flight logs and the live page."""

DEFAULT_LOG_LIMIT_MIB = 20_480
