"""The batch simulator: many swarms of point masses at once, deciding with the onboard kernels."""
