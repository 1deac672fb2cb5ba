"""Files in, a table out."""
