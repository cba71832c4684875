"""Sandboxes that run a candidate. Both back ends, bubblewrap and Docker, run one supervisor, so they grade alike."""
