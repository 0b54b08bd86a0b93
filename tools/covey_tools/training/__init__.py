"""Training of the actors, in plain numpy. TensorFlow is needed only to write the int8 file."""
