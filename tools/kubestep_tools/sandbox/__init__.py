"""A local stand-in for an AWS account with one EKS cluster, made of real parts."""
