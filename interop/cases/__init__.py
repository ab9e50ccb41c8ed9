"""Each module here has a list named `CASES`."""
