"""Short tuning at the edge: from a bundle and flight logs to a better bundle. docs/tuning.md describes it."""
