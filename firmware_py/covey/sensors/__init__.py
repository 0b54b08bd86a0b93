"""Range sensors. A driver turns one model's bytes into rays; `Sensor` gives it a port and a place on the airframe."""
