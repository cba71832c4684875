"""The names of the images that gradeproof builds, and builds on."""

import re

DEBIAN = "debian:bookworm-slim"
BOOTSTRAPPED = "gradeproof-base:bookworm"
OBSERVER = "gradeproof-observer"
PLAIN = "plain"  # the recipe of the image that tasks without one share
# A base image has no such tag.
BUILT = re.compile(r"gradeproof(-[a-z0-9]+)*:[0-9a-f]{16}")
