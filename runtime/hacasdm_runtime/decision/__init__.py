"""One drone's decision, as numba kernels: scans to map, observation, shield and smooth reference.

The onboard agent calls them for one drone through `decider.Decider`; the batch simulator calls them for thousands.
"""
