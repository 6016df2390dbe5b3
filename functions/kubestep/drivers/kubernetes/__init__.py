"""The driver for objects of the Kubernetes API."""
