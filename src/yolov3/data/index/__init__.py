"""Holding labels against their images, choosing splits, and remembering that work."""
