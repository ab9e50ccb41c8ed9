"""The intercepting proxy: the doors, the live upstream and the tap."""
