"""How the aircraft move: rigid bodies, rotors, air, and the control loops that fly them."""
