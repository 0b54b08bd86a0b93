"""Flight logs: MCAP files that hold every input and decision of one run of the core."""
