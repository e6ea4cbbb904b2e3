"""Training on Lightning: the module, the data module, and the callbacks that log and save."""
