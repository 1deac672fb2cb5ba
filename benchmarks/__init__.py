"""Speed and tightness, each measured beside its baseline in one run."""
