"""Plots and the HTML page, from results alone."""
