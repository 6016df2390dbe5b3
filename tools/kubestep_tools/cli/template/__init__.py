"""Works out, before a deploy, what CloudFormation would send for a template."""
