"""The operator's end of the peer link."""
