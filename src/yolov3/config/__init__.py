"""From a command line to checked settings: shorthands, composition by Hydra, and validation."""
