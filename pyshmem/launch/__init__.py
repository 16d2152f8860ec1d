"""The outside of a job: its hosts, its launcher and its signals. No PE imports this."""
