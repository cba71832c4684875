"""Turns strace's output into acts (a candidate's file and socket accesses), and judges the acts by a policy."""
