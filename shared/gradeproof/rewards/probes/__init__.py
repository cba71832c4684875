"""The probes of reward functions. Each screens many replies in a worker, and keeps a trial for what it finds."""
