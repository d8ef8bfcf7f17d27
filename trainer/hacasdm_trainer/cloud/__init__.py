"""Rollouts on a Ray cluster. docs/cloud.md shows how to start one."""
