"""Building images on a Docker engine, and unpacking them for bubblewrap."""
