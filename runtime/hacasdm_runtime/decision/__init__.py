"""One drone's decision, as numba kernels: the tick that joins perception, planning, the policy and safety.

The onboard agent calls them for one drone through `decider.Decider`; the batch simulator calls them for thousands.
"""
