"""A run: an agent's process, the doors around it, and the source that answers them."""
