"""Event attribution: how much likelier, and how much more intense, a driver made an event."""
