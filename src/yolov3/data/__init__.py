"""Data sets: reading labels, augmenting, and making batches."""
