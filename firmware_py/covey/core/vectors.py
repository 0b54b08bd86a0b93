"""Plane geometry on complex numbers."""


def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


def unit(vector: complex) -> complex:
    """The vector's direction, or zero for zero."""
    return vector / abs(vector) if vector else 0j


def capped(vector: complex, length: float) -> complex:
    size = abs(vector)
    return vector * (length / size) if size > length else vector
