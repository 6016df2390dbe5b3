"""Objects that are EKS add-ons."""
