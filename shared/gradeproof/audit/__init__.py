"""Audits tasks: runs the probes, grades their candidates, and turns the grades into findings and a verdict."""
