"""Builds, pushes and removes images on a Docker engine, and unpacks them for bubblewrap."""
