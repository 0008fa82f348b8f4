"""The files of a LeRobot dataset. `export` and `reader` are its public faces."""
