"""A journal is the list of events in one trial. This package collects, stores, counts and reads journals."""
