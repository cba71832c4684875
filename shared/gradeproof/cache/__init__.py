"""Caches results under the hash of all their inputs."""
