"""The trainer's command."""
