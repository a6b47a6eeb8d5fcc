"""GEV and GPD: densities, fits, thresholds, return levels and diagnostics."""
