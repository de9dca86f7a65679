"""Adaptive filters and recursive least squares, compiled and safe by default."""
