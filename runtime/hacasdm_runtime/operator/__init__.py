"""The ground side: asking drones how they are, and giving them signed orders."""
