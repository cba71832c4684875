"""The reference solution with one part of it changed or left out."""
