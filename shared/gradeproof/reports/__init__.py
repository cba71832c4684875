"""Formats results for people and for CI: terminal text, an HTML page, JUnit XML and Markdown."""
