"""The domain types: tasks, candidates, grades, findings and reports. Nothing here starts a process."""
