"""Times all the Kubernetes resources of a stack of eks-blueprints, beside aws-cdk's handler."""
