"""Each command's flags and help. The work is imported only once a command runs."""
