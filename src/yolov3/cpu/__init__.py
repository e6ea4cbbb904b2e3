"""Quicker convolutions for CPUs. They give the usual results, so nothing else depends on them."""
