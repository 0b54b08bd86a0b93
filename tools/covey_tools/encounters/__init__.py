"""Short seeded meetings between drones, flown to test the promise of separation and clearance."""
