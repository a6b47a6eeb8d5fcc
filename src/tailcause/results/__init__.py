"""What every result shares: its summary, its JSON form and its file."""
