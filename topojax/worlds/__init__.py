"""What a world is: surfaces, families, specs, the registry and certification."""
