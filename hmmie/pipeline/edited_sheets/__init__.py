"""Import of an exported table that someone has edited, as corrections."""
