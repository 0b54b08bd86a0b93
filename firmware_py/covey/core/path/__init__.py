"""Path planners: from the field and the drone's motion to the velocity to ask for."""
