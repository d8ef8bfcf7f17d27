"""What a drone has seen: range images, and the voxel map that they fill."""
