"""A framework that routes each collective to the component of highest priority."""
