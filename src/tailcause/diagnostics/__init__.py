"""What may make an answer mislead, as findings with codes."""
