"""What we know about ids, times, repeats and leaks. It gives premises, or refuses."""
