"""Finding and reading label files: one module per format, over a shared file tree."""
