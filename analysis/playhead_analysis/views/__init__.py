"""Shows runs to people: in a terminal, as a transcript, and as an HTML report."""
