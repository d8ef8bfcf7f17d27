"""The trained model: its bundle, and the two backends that run its graphs."""
