"""The MAVLink conversation with ArduCopter. Nothing here does I/O: bytes and times go in, and bytes come out."""
