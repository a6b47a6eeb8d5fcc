"""Who gains how much from a yes/no treatment."""
