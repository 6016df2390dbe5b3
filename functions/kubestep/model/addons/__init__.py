"""EKS add-ons as objects, so that the steps need to know nothing about them."""
