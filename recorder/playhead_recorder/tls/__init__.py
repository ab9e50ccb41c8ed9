"""The run's certificate authority, and those that the user trusts."""
