"""A run: an agent's process, the listeners around it, and the source that answers them."""
