"""From flight logs to a simulator like the field that they came from. docs/tuning.md describes each estimate."""
