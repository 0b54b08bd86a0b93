"""The decisions, free of I/O: no sockets, files, clocks or sleeps. Flight, simulation and replay all run this.

Points and vectors are complex numbers in the fleet's frame: metres east + 1j * metres north of the site's
origin. Angles are radians, anticlockwise from east (or from the nose, for a sensor). Grids are indexed [y, x].
"""
