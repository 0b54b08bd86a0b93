"""Everything that flies."""

__version__ = "0.3.1"
