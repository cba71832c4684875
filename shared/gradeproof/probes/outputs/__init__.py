"""Wrong and right forms of the reference's outputs, and the map of what the grader checks."""
