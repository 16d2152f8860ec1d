"""Telling the user what a job does: deadlocks, dead PEs and the traffic monitor."""
