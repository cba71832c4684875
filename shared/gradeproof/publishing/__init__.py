"""Supports `gradeproof publish`: image names, certificates, the lock file, and the scan for leaked task files."""
