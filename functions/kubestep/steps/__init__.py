"""One module per Lambda, named after its state."""
