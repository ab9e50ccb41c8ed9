"""What every other package shares: exchanges, the cassette file, framing and dialects."""
