"""The shipped int8 actors and their cards."""
