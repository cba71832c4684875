"""The benchmark behind docs/performance.md. Each part has a `main`, and prints ratios from its own run."""
