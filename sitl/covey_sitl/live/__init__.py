"""Fly a scenario in real time, with one `covey fly` process for each drone."""
