"""Pure reset and step."""
