"""Groups, their calls, and routing each call to a module."""
