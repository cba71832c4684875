"""Trials on a Dask cluster. Tasks and images go there by content, and evidence comes back the same way."""
