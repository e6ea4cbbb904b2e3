"""The first four are part of `YoloModule`: average, following, held_layers, monitor. The command adds the others."""
