"""How fast this computer decides, and whether it is fit to fly."""
