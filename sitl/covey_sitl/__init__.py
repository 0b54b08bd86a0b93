"""Simulated worlds, vehicles and radios, and the runners that fly Covey in them."""
