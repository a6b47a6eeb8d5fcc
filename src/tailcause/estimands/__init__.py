"""Whose effect is averaged."""
