"""The reference solution with a step left out, something damaged, or a habit added."""
