"""Dose-response curves and surfaces."""
