"""The stored formats: HDF5 tiles, masks and tables."""
