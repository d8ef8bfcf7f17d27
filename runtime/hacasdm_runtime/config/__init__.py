"""The files that users write or bring: fleets, sites, keys, missions and tree maps."""
