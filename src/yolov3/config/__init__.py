"""From a command line to a run's folder: shorthands, composition by Hydra, and checks against signatures."""
