"""Changing training images at random: one warp for the geometry, then the listed transforms."""
