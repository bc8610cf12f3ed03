"""Task losses, calibration, SGD and sample complexity."""
