"""Losses, scales, the robust outcome model, the local smoother and the errors-or-real decision."""
