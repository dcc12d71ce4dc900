"""Metrics, baselines and reports. It evaluates any `Scorer`."""
