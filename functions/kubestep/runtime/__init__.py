"""What the steps share: a run and its lock, deciding, waiting, and closing."""
