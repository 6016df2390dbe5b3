// kubestep from TypeScript: a plain CustomResource on a provider that `sam deploy` made.
import { App, CustomResource, Fn, Stack } from "aws-cdk-lib";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";

interface ManifestProps {
  clusterName: string;
  /** Put tokens in `substitutions`, and `${Name}` here. */
  manifest: object[];
  substitutions?: Record<string, string>;
  replace?: boolean;
}

class Manifest extends Construct {
  constructor(scope: Construct, id: string, props: ManifestProps) {
    super(scope, id);
    // Not "Resource": eks.KubernetesManifest had that logical id, and its type cannot change.
    new CustomResource(this, "Release", {
      resourceType: "Custom::KubernetesManifest",
      serviceToken: Fn.importValue("kubestep-ServiceToken"),
      properties: {
        ClusterName: props.clusterName,
        // A string, because CloudFormation turns the numbers in a map into strings.
        Manifest: JSON.stringify(props.manifest),
        Substitutions: props.substitutions,
        Replace: props.replace,
      },
    });
  }
}

const app = new App();
const stack = new Stack(app, "Billing");

new Manifest(stack, "Settings", {
  clusterName: app.node.getContext("cluster"),
  replace: true,
  substitutions: { QueueUrl: new Queue(stack, "Queue").queueUrl },
  manifest: [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "billing" },
      immutable: true,
      data: { queueUrl: "${QueueUrl}" },
    },
  ],
});

app.synth();
