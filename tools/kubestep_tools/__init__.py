"""What runs on an operator's machine: never part of the Lambda bundle."""
