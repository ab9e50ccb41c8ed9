"""Works out a run's model calls and tool calls from its exchanges."""
