"""What a drone and the edge exchange over IP: signed models one way, flight logs the other. Base install only."""
