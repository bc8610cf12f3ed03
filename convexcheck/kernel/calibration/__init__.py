"""Calibration: how much surrogate risk a given excess of task risk must cost."""
