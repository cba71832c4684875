"""Candidates from outside: from a person, a model or a past rollout."""
