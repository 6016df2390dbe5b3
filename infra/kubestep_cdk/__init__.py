"""CDK constructs for kubestep."""
