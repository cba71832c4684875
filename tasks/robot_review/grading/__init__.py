"""The recordings that robot_review asks about."""
