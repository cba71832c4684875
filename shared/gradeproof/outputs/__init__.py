"""Changes to files that the reference leaves or reads, and whether the prompt lets each prove anything."""
