"""`make bench`: kubestep beside its peers, on one control plane."""
