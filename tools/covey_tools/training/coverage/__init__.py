"""Training of the coverage actor: one network, two trainers."""
