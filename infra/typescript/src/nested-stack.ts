/**
 * Deploys the shipped SAM template as a nested stack, so that CDK and SAM users get one stack. Nesting also keeps the
 * template's transform and Globals away from the user's own resources.
 */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CfnResource, CfnStack, RemovalPolicy, Stack } from "aws-cdk-lib";
import { Asset } from "aws-cdk-lib/aws-s3-assets";
import type { Construct } from "constructs";

// `make npm` fills this folder with what the Python package deploys.
export const SHIPPED = join(__dirname, "..", "..", "assets");
const BOUNDARY_PARAMETER = "Parameters.PermissionsBoundaryArn";

/** Returns the provider's stack, with its code and state machine as assets. */
export function nestedStack(scope: Construct, parameters: Record<string, string>): CfnStack {
  const hashes = JSON.parse(readFileSync(join(SHIPPED, "hashes.json"), "utf8"));
  const asset = (id: string, name: string, assetHash?: string) =>
    new Asset(scope, id, { path: join(SHIPPED, name), assetHash });
  // `cdk list`, `cdk destroy` and a deploy of other stacks ask for no bundling.
  const wanted = Stack.of(scope).bundlingRequired;
  const definition = asset("Definition", "kubestep.asl.json");
  const drift = asset("DriftDefinition", "drift.asl.json");
  const checks = asset("ChecksDefinition", "checks.asl.json");
  const stack = new CfnStack(scope, "Stack", {
    templateUrl: asset("Template", "template.yaml").httpUrl,
    parameters: {
      AssetBucket: definition.s3BucketName,
      CodeKey: wanted ? asset("Code", "code.zip", hashes.code).s3ObjectKey : "not-bundled",
      HelmKey: wanted ? asset("Helm", "helm.zip", hashes.helm).s3ObjectKey : "not-bundled",
      DefinitionKey: definition.s3ObjectKey,
      DriftDefinitionKey: drift.s3ObjectKey,
      ChecksDefinitionKey: checks.s3ObjectKey,
      ...parameters,
    },
  });
  stack.applyRemovalPolicy(RemovalPolicy.DESTROY);
  new RoleStandIn(scope, "Roles", stack);
  return stack;
}

/**
 * A role that is never synthesized, and hands its permissions boundary to the nested stack. The CDK applies a boundary
 * by visiting every role in the app, and the provider's roles are in a template that it does not see.
 */
class RoleStandIn extends CfnResource {
  constructor(
    scope: Construct,
    id: string,
    private readonly nested: CfnStack,
  ) {
    super(scope, id, { type: "AWS::IAM::Role" });
  }

  override addPropertyOverride(propertyPath: string, value: unknown): void {
    if (propertyPath === "PermissionsBoundary") this.nested.addPropertyOverride(BOUNDARY_PARAMETER, value);
  }

  override addPropertyDeletionOverride(propertyPath: string): void {
    if (propertyPath === "PermissionsBoundary") this.nested.addPropertyDeletionOverride(BOUNDARY_PARAMETER);
  }

  protected override shouldSynthesize(): boolean {
    return false;
  }
}
