"""What goes to the field: decision kernels, bundles, MAVLink, the onboard agent and the edge."""
