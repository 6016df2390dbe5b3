AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: kubestep deploys Kubernetes manifests, Helm charts and EKS add-ons as one transaction.

Parameters:
  ExportPrefix:
    Type: String
    Default: kubestep
    AllowedPattern: "[A-Za-z0-9][A-Za-z0-9-]{0,63}"
    Description: Starts the name of each export. Give each provider in a region its own.
  ClusterName:
    Type: String
    Default: ""
    Description: A cluster on which to make the deployer role an administrator, by an access entry.
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets from which to reach the cluster. Leave empty for a public endpoint.
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Security groups that the cluster admits on port 443. Required with SubnetIds.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/.+)?"
    Description: The key (not an alias) that encrypts stored revisions. Once set, it must stay.
  ManifestBucketArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Other buckets that ManifestS3Uri and ChartAssetURL may name.
  ChartRepositoryArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Private ECR repositories from which charts may be pulled.
  ProxyUrl:
    Type: String
    Default: ""
    NoEcho: true # It may hold a login.
    Description: The HTTP proxy through which a chart with FetchInVpc is fetched.
  NoProxy:
    Type: String
    Default: ""
    Description: Hosts and domains that are reached without ProxyUrl, with commas between them.
  AssumableRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Roles that a resource may name as its RoleArn.
  AddonRoleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Roles that the deployer role may hand to EKS add-ons.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::([0-9]{12}|aws):policy/.+)?"
    Description: A managed policy to set as the permissions boundary of every role.
  SecretPrefix:
    Type: String
    Default: kubestep/
    AllowedPattern: "[A-Za-z0-9_.-][A-Za-z0-9_./-]*"
    Description: Manifests may resolve the secrets and parameters whose names start with this.
  SecretArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:(secretsmanager|ssm):.+)?"
    ConstraintDescription: must be ARNs of secrets or parameters, not their names
    Description: Other secrets and parameters that may be read. A name may end in *.
  RevisionsKept:
    Type: Number
    Default: 20
    MinValue: 2
    Description: How many revisions of each release stay available for a rollback.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long logs are kept.
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: An SNS topic to notify when a restore fails, and of drift.
  DriftSchedule:
    Type: String
    Default: rate(1 hour)
    AllowedPattern: off|(rate|cron)\(.+\)
    ConstraintDescription: must be rate(...), cron(...) or off, which YAML needs in quotes
    Description: When every release is checked for drift, or off.

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [{Fn::EachMemberEquals: [!Ref SubnetIds, ""]}]
    Assertions:
      - Assert: !Not [{Fn::EachMemberEquals: [!Ref SecurityGroupIds, ""]}]
        AssertDescription: Give SecurityGroupIds with SubnetIds. The cluster's own security group will do.

Conditions:
  HasCluster: !Not [!Equals [!Ref ClusterName, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasManifestBuckets: !Not [!Equals [!Join ["", !Ref ManifestBucketArns], ""]]
  HasChartRepositories: !Not [!Equals [!Join ["", !Ref ChartRepositoryArns], ""]]
  HasAssumableRoles: !Not [!Equals [!Join ["", !Ref AssumableRoleArns], ""]]
  HasAddonRoles: !Not [!Equals [!Join ["", !Ref AddonRoleArns], ""]]
  HasSecretArns: !Not [!Equals [!Join ["", !Ref SecretArns], ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasDriftSchedule: !Not [!Equals [!Ref DriftSchedule, "off"]]

Globals:
  Function:
    Runtime: python3.13
    CodeUri: ../functions
    MemorySize: 2048 # A whole vCPU, and room for two revisions of the largest release.
    Timeout: 120 # A step stops by itself well before this, and asks to be run again.
    Tracing: Active
    LoggingConfig:
      LogGroup: !Ref FunctionLogs
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: !Ref ExportPrefix
        POWERTOOLS_TRACER_CAPTURE_RESPONSE: "false"
        POWERTOOLS_TRACER_CAPTURE_ERROR: "false"
        PYDANTIC_DISABLE_PLUGINS: __all__ # Looking for them slows every cold start.
        KUBESTEP_BUCKET: !Ref Bucket
        KUBESTEP_DEPLOYER_ROLE_ARN: !GetAtt DeployerRole.Arn
        KUBESTEP_SECRET_PREFIX: !Ref SecretPrefix
        KUBESTEP_REVISIONS_KEPT: !Ref RevisionsKept

Resources:
  # The workflow

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: ../statemachine/kubestep.asl.json
      DefinitionSubstitutions:
        BeginFunction: !GetAtt BeginFunction.Arn
        AdoptFunction: !GetAtt AdoptFunction.Arn
        RenderFunction: !GetAtt RenderFunction.Arn
        DiffFunction: !GetAtt DiffFunction.Arn
        OrderFunction: !GetAtt OrderFunction.Arn
        DeleteImmutableFunction: !GetAtt DeleteImmutableFunction.Arn
        ApplyFunction: !GetAtt ApplyFunction.Arn
        HookFunction: !GetAtt HookFunction.Arn
        VerifyFunction: !GetAtt VerifyFunction.Arn
        BakeFunction: !GetAtt BakeFunction.Arn
        PruneFunction: !GetAtt PruneFunction.Arn
        RestoreFunction: !GetAtt RestoreFunction.Arn
        FinishFunction: !GetAtt FinishFunction.Arn
      Role: !GetAtt StateMachineRole.Arn
      Tracing: {Enabled: true}
      Logging:
        Level: ERROR
        IncludeExecutionData: false
        Destinations:
          - CloudWatchLogsLogGroup: {LogGroupArn: !GetAtt StateMachineLogs.Arn}

  # Its ARN is the service token, which CloudFormation lets no resource change. So it keeps this
  # logical id, and gets no name, alias or version: any of them could replace it on an upgrade.
  TriggerFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.trigger.handler
      Role: !GetAtt TriggerRole.Arn
      MemorySize: 1024
      EventInvokeConfig:
        MaximumEventAgeInSeconds: 3600 # By then CloudFormation has given the request up.
      Environment:
        Variables:
          KUBESTEP_STATE_MACHINE_ARN: !Ref StateMachine

  BeginFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.begin.handler
      Role: !GetAtt BeginRole.Arn
      MemorySize: 3008 # Parses the whole manifest. New accounts may ask for no more.
      Layers: [!Ref HelmLayer] # It fetches charts, since it is outside the VPC.

  AdoptFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.adopt.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 3008

  RenderFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.render.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 3008
      Layers: [!Ref HelmLayer]
      Environment:
        Variables:
          KUBESTEP_PROXY_URL: !Ref ProxyUrl
          KUBESTEP_NO_PROXY: !Ref NoProxy

  DiffFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.diff.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  OrderFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.order.handler
      Role: !GetAtt OrderRole.Arn

  DeleteImmutableFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.delete_immutable.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  ApplyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.apply.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  HookFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.hook.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  VerifyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.verify.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  BakeFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.bake.handler
      Role: !GetAtt BakeRole.Arn

  PruneFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.prune.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  RestoreFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.restore.handler
      Role: !GetAtt RestoreRole.Arn

  FinishFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.finish.handler
      Role: !GetAtt FinishRole.Arn

  WatchdogFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.watchdog.handler
      Role: !GetAtt WatchdogRole.Arn
      Events:
        ExecutionEnded:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.states]
              detail-type: [Step Functions Execution Status Change]
              detail:
                stateMachineArn: [!Ref StateMachine]
                status: [ABORTED, FAILED, TIMED_OUT]

  HelmLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: x86_64
    Properties:
      LayerName: !Sub ${ExportPrefix}-helm
      Description: The helm program, for the two functions that fetch and render charts.
      ContentUri: ../functions
      CompatibleArchitectures: [x86_64]
      LicenseInfo: Apache-2.0
      RetentionPolicy: Delete

  # The drift round

  DriftMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: ../statemachine/drift.asl.json
      DefinitionSubstitutions:
        ListReleasesFunction: !GetAtt ListReleasesFunction.Arn
        SurveyFunction: !GetAtt SurveyFunction.Arn
        TallyFunction: !GetAtt TallyFunction.Arn
        ChecksMachine: !Ref ChecksMachine
        Partition: !Ref AWS::Partition
      Role: !GetAtt DriftMachineRole.Arn

  ChecksMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: ../statemachine/checks.asl.json
      DefinitionSubstitutions:
        StateMachine: !Ref StateMachine
        Partition: !Ref AWS::Partition
      Role: !GetAtt ChecksMachineRole.Arn

  # These two stand in for Begin and Diff. They have the same roles, since users grant those their
  # secrets and clusters by ARN.
  ListReleasesFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.list_releases.handler
      Role: !GetAtt BeginRole.Arn
      MemorySize: 3008
      Timeout: 900 # A service that hangs must not end the round.

  SurveyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.survey.handler
      Role: !GetAtt ClusterStepsRole.Arn
      VpcConfig: !If [InVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      MemorySize: 3008

  TallyFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      Handler: kubestep.steps.tally.handler
      Role: !GetAtt RoundRole.Arn
      MemorySize: 1024

  DriftScheduleRule:
    Type: AWS::Events::Rule
    Condition: HasDriftSchedule
    Properties:
      ScheduleExpression: !Ref DriftSchedule
      Targets:
        - {Id: round, Arn: !Ref DriftMachine, RoleArn: !GetAtt DriftScheduleRole.Arn, Input: "{}"}

  # Plans, for those who may not deploy. IAM cannot look into an execution's input, so this machine does.

  PlanMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Role: !GetAtt PlanMachineRole.Arn
      Definition:
        StartAt: Admit
        States:
          Admit:
            Type: Choice
            Choices:
              - And:
                  - {Variable: $.action, IsPresent: true}
                  - Or: [{Variable: $.action, StringEquals: plan}, {Variable: $.action, StringEquals: check}]
                  - {Variable: $.run, IsPresent: false} # With it, an input would pass for a step's result.
                Next: Plan
            Default: Refused
          Refused:
            Type: Fail
            Error: NotAPlan
            Cause: This machine takes only the actions plan and check. Nothing was changed.
          Plan:
            Type: Task
            Resource: !Sub arn:${AWS::Partition}:states:::states:startExecution.sync:2
            Parameters:
              StateMachineArn: !Ref StateMachine
              Name.$: States.Format('cli-plan-{}', $$.Execution.Name) # A run's files go by its name, which no deploy has.
              Input.$: $
            OutputPath: $.Output
            End: true

  PlanMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: states.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: states:StartExecution, Resource: !Ref StateMachine}
              - Effect: Allow
                Action: [states:DescribeExecution, states:StopExecution]
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:cli-plan-*
              - Effect: Allow
                Action: [events:DescribeRule, events:PutRule, events:PutTargets]
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/StepFunctionsGetEventsForStepFunctionsExecutionRule

  PlanPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: cloudformation:ListExports, Resource: "*"}
          - Effect: Allow
            Action: [cloudformation:DescribeStacks, cloudformation:GetTemplate, cloudformation:ListStackResources]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
          - {Effect: Allow, Action: states:StartExecution, Resource: !Ref PlanMachine}
          - Effect: Allow
            Action: [states:DescribeExecution, states:GetExecutionHistory]
            Resource:
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${PlanMachine.Name}:*
              - !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:cli-plan-*
          - {Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn}
          - Effect: Allow
            Action: s3:GetObject # Never a request: with its ResponseURL, anybody can answer CloudFormation.
            Resource:
              - !Sub ${Bucket.Arn}/releases/*/head.json
              - !Sub ${Bucket.Arn}/releases/*/drift.json.gz
              - !Sub ${Bucket.Arn}/releases/*/revisions/sources-*
              - !Sub ${Bucket.Arn}/runs/*/sent.json
              - !Sub ${Bucket.Arn}/runs/cli-plan-*/outcome.json
              - !Sub ${Bucket.Arn}/runs/cli-plan-*/work/report-*
          - {Effect: Allow, Action: s3:DeleteObject, Resource: !Sub "${Bucket.Arn}/runs/cli-plan-*"}
          - {Effect: Allow, Action: [s3:PutObject, s3:DeleteObjectVersion], Resource: !Sub "${Bucket.Arn}/manifests/.cli/plans/*"}
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue

  # The store

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: {Status: Enabled}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: true
            ServerSideEncryptionByDefault: !If
              - HasKey
              - {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              - {SSEAlgorithm: AES256}
      LifecycleConfiguration:
        # Current files of runs/ must stay: a head points there for as long as a run is unfinished.
        # So must the user's files in manifests/, of which a template may name any old version.
        Rules:
          - Status: Enabled
            Prefix: runs/
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true
          - Status: Enabled
            Prefix: runs/
            TagFilters: [{Key: kubestep, Value: plan}] # No head points at a plan's files.
            ExpirationInDays: 7
          - Status: Enabled
            Prefix: releases/
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true
          - Status: Enabled
            Prefix: manifests/.cli/ # What the command uploaded for one run and could not delete.
            ExpirationInDays: 1
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # Logs and alarms

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  StateMachineLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      # Groups under /aws/vendedlogs/ do not use up the account's small log delivery policy.
      LogGroupName: !Sub /aws/vendedlogs/states/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  RestoreFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A failed run left objects unrestored. `kubestep status` names them.
      Namespace: kubestep
      MetricName: RestoreFailed
      Dimensions: [{Name: service, Value: !Ref ExportPrefix}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDriftSchedule
    Properties:
      AlarmDescription: A release has drifted. `kubestep drift` shows how.
      Namespace: kubestep
      MetricName: ReleasesDrifted
      Dimensions: [{Name: service, Value: !Ref ExportPrefix}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore # It keeps its state until the next round.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DriftCheckFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDriftSchedule
    Properties:
      AlarmDescription: A release could not be checked for drift. `kubestep status` says why.
      Namespace: kubestep
      MetricName: ReleasesUnchecked
      Dimensions: [{Name: service, Value: !Ref ExportPrefix}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore # It keeps its state until the next round.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # The two alarms above hear nothing from a round that dies, or that never starts.
  DriftRoundFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDriftSchedule
    Properties:
      AlarmDescription: A drift round died, so the other drift alarms are out of date. Its execution says why.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref DriftMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  DriftRoundMissedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDriftSchedule
    Properties:
      AlarmDescription: The schedule could not start a drift round, so the other drift alarms are out of date.
      Namespace: AWS/Events
      MetricName: FailedInvocations
      Dimensions: [{Name: RuleName, Value: !Ref DriftScheduleRule}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  # Who the cluster sees

  DeployerRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {AWS: !GetAtt ClusterStepsRole.Arn}}]
      Policies:
        - PolicyName: addons
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [eks:DescribeAddonConfiguration, eks:DescribeAddonVersions]
                Resource: "*"
              - Effect: Allow
                # EKS checks an add-on call against its cluster and its associations as well.
                Action:
                  - eks:CreateAddon
                  - eks:CreatePodIdentityAssociation
                  - eks:DeleteAddon
                  - eks:DeletePodIdentityAssociation
                  - eks:DescribeAddon
                  - eks:DescribePodIdentityAssociation
                  - eks:DescribeUpdate
                  - eks:ListPodIdentityAssociations
                  - eks:ListUpdates
                  - eks:TagResource
                  - eks:UpdateAddon
                  - eks:UpdatePodIdentityAssociation
                Resource:
                  - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:addon/*
                  - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/*
                  - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:podidentityassociation/*
              - Effect: Allow
                Action: eks:UntagResource
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:addon/*
              - !If
                - HasAddonRoles
                - {Effect: Allow, Action: [iam:GetRole, iam:PassRole], Resource: !Ref AddonRoleArns}
                - !Ref AWS::NoValue

  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: HasCluster
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt DeployerRole.Arn
      AccessPolicies:
        - PolicyArn: !Sub arn:${AWS::Partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy
          AccessScope: {Type: cluster}

  # What the functions may do. Functions share a role only where they need the same rights.

  EveryFunctionPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${Bucket.Arn}/runs/*
          - Effect: Allow
            Action: s3:ListBucket # Without it, a missing key reads as 403.
            Resource: !GetAtt Bucket.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLogs.Arn
          - Effect: Allow
            Action: [xray:PutTelemetryRecords, xray:PutTraceSegments]
            Resource: "*"

  RunsPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: runs
      Roles: [!Ref TriggerRole, !Ref BeginRole, !Ref FinishRole, !Ref WatchdogRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/runs/*"}]

  WorkPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: work
      Roles: [!Ref OrderRole, !Ref ClusterStepsRole, !Ref BakeRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/runs/*/work/*"}]

  ReleasesPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: releases
      Roles: [!Ref BeginRole, !Ref OrderRole, !Ref ClusterStepsRole, !Ref BakeRole, !Ref RestoreRole, !Ref FinishRole, !Ref WatchdogRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: s3:GetObject, Resource: !Sub "${Bucket.Arn}/releases/*"}
          - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/releases/*/head.json"}

  # Begin asks whether a stack is rolling back, and reads the request's files. Order reads the
  # template and its files, to keep an object that moves to another resource.
  StacksPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: stacks
      Roles: [!Ref BeginRole, !Ref OrderRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
          - Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion]
            Resource: !Sub ${Bucket.Arn}/manifests/*
          - !If
            - HasManifestBuckets
            - Effect: Allow
              Action: [s3:GetObject, s3:GetObjectVersion]
              Resource: !Split [",", !Sub ["${Arns}/*", {Arns: !Join ["/*,", !Ref ManifestBucketArns]}]]
            - !Ref AWS::NoValue
          - !If
            - HasManifestBuckets
            - {Effect: Allow, Action: s3:ListBucket, Resource: !Ref ManifestBucketArns}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: kms:Decrypt # Only in the course of a read that is allowed above.
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}

  CleanUpPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: clean-up
      Roles: [!Ref FinishRole, !Ref WatchdogRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:DeleteObject
            Resource: [!Sub "${Bucket.Arn}/runs/*", !Sub "${Bucket.Arn}/releases/*/revisions/*"]
          - {Effect: Allow, Action: s3:PutObjectTagging, Resource: !Sub "${Bucket.Arn}/runs/*/outcome.json"}

  ExecutionsPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: executions
      Roles: [!Ref TriggerRole, !Ref WatchdogRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: states:DescribeExecution
            Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*

  EventsPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: events
      Roles: [!Ref TriggerRole, !Ref FinishRole, !Ref WatchdogRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default

  AssumePolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: assume
      Roles: [!Ref ClusterStepsRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Resource: !GetAtt DeployerRole.Arn}
          - !If
            - HasAssumableRoles
            - {Effect: Allow, Action: sts:AssumeRole, Resource: !Ref AssumableRoleArns}
            - !Ref AWS::NoValue

  TriggerRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: states:StartExecution, Resource: !Ref StateMachine}

  BeginRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: s3:PutObjectTagging, Resource: !Sub "${Bucket.Arn}/runs/*/request.json"}
              - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/releases/*/revisions/adopted-*"}
              - {Effect: Allow, Action: cloudwatch:DescribeAlarms, Resource: "*"}
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/*
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub ${Bucket.Arn}/keys/*
              - !If
                - HasChartRepositories
                - {Effect: Allow, Action: ecr:GetAuthorizationToken, Resource: "*"}
                - !Ref AWS::NoValue
              - !If
                - HasChartRepositories
                - Effect: Allow
                  Action:
                    - ecr:BatchGetImage
                    - ecr:GetDownloadUrlForLayer
                    - ecr:ListImages
                    - ecr:BatchImportUpstreamImage # A pull-through cache needs this on a miss,
                    - ecr:CreateRepository # and this for a chart's first pull.
                  Resource: !Ref ChartRepositoryArns
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretPrefix}*
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${SecretPrefix}*
              - !If
                - HasSecretArns
                - {Effect: Allow, Action: [secretsmanager:GetSecretValue, ssm:GetParameter], Resource: !Ref SecretArns}
                - !Ref AWS::NoValue
              - !If
                - HasSecretArns
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue # For an ARN that was given without its six random characters.
                  Resource: !Split [",", !Sub ["${Arns}-??????", {Arns: !Join ["-??????,", !Ref SecretArns]}]]
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: kms:Decrypt # Only in the course of a read that is allowed above.
                Resource: !Sub arn:${AWS::Partition}:kms:*:*:key/*
                Condition: {StringLike: {kms:ViaService: [secretsmanager.*.amazonaws.com, ssm.*.amazonaws.com]}}

  OrderRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: cloudformation:GetTemplate
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/*
              # An object may move to a CDK asset whose own grant is yet to be made. Order learns only names from it.
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::cdk-*-assets-${AWS::AccountId}-${AWS::Region}/*

  BakeRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [cloudwatch:DescribeAlarmHistory, cloudwatch:DescribeAlarms]
                Resource: "*" # A narrower grant hides composite alarms.

  RestoreRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]

  ClusterStepsRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies: !If
        - InVpc
        - - PolicyName: network-interfaces
            PolicyDocument:
              Version: "2012-10-17"
              Statement:
                - Effect: Allow
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                - Effect: Deny # Lambda needs those to join the VPC. The code itself does not.
                  Action: ec2:*
                  Resource: "*"
                  Condition: {ArnLike: {lambda:SourceFunctionArn: !Sub "arn:${AWS::Partition}:lambda:*:*:function:*"}}
        - !Ref AWS::NoValue

  FinishRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/releases/*/revisions/*"}
              - {Effect: Allow, Action: s3:GetObject, Resource: !Sub "${Bucket.Arn}/manifests/.cli/*-sources.json"}
              - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/releases/*/drift.json.gz"}

  WatchdogRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunctionPolicy]

  RoundRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource: [!Sub "${Bucket.Arn}/releases/*/head.json", !Sub "${Bucket.Arn}/releases/*/drift.json.gz"]
              - {Effect: Allow, Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/releases/*/drift.json.gz"}
              - {Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn}
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue
              - {Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt FunctionLogs.Arn}
              - {Effect: Allow, Action: [xray:PutTelemetryRecords, xray:PutTraceSegments], Resource: "*"}

  DriftMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: states.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!GetAtt ListReleasesFunction.Arn, !GetAtt SurveyFunction.Arn, !GetAtt TallyFunction.Arn]
              - {Effect: Allow, Action: states:StartExecution, Resource: !Ref ChecksMachine}
              - Effect: Allow
                Action: [states:DescribeExecution, states:StopExecution]
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${ChecksMachine.Name}:*
              - Effect: Allow
                Action: [events:DescribeRule, events:PutRule, events:PutTargets]
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/StepFunctionsGetEventsForStepFunctionsExecutionRule

  ChecksMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: states.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: states:StartExecution, Resource: !Ref StateMachine}
              # Without states:StopExecution, stopping a round lets a mend that is under way finish.
              - Effect: Allow
                Action: states:DescribeExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*
              - Effect: Allow
                Action: [events:DescribeRule, events:PutRule, events:PutTargets] # How it hears that an execution has ended.
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/StepFunctionsGetEventsForStepFunctionsExecutionRule

  DriftScheduleRole:
    Type: AWS::IAM::Role
    Condition: HasDriftSchedule
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: events.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: states:StartExecution, Resource: !Ref DriftMachine}

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: states.amazonaws.com}}]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !GetAtt BeginFunction.Arn
                  - !GetAtt AdoptFunction.Arn
                  - !GetAtt RenderFunction.Arn
                  - !GetAtt DiffFunction.Arn
                  - !GetAtt OrderFunction.Arn
                  - !GetAtt DeleteImmutableFunction.Arn
                  - !GetAtt ApplyFunction.Arn
                  - !GetAtt HookFunction.Arn
                  - !GetAtt VerifyFunction.Arn
                  - !GetAtt BakeFunction.Arn
                  - !GetAtt PruneFunction.Arn
                  - !GetAtt RestoreFunction.Arn
                  - !GetAtt FinishFunction.Arn
              - Effect: Allow
                Action: # Log delivery and tracing take no resource.
                  - logs:CreateLogDelivery
                  - logs:DeleteLogDelivery
                  - logs:DescribeLogGroups
                  - logs:DescribeResourcePolicies
                  - logs:GetLogDelivery
                  - logs:ListLogDeliveries
                  - logs:PutResourcePolicy
                  - logs:UpdateLogDelivery
                  - xray:GetSamplingRules
                  - xray:GetSamplingTargets
                  - xray:PutTelemetryRecords
                  - xray:PutTraceSegments
                Resource: "*"

Outputs:
  ServiceToken:
    Description: The ServiceToken of every kubestep resource.
    Value: !GetAtt TriggerFunction.Arn
    Export: {Name: !Sub "${ExportPrefix}-ServiceToken"}
  DeployerRoleArn:
    Description: The role that needs access to each cluster.
    Value: !GetAtt DeployerRole.Arn
    Export: {Name: !Sub "${ExportPrefix}-DeployerRoleArn"}
  StateMachineArn:
    Description: Start it by hand to roll back, reconcile or plan.
    Value: !Ref StateMachine
    Export: {Name: !Sub "${ExportPrefix}-StateMachineArn"}
  DriftMachineArn:
    Description: Start it with {} to check every release for drift.
    Value: !Ref DriftMachine
    Export: {Name: !Sub "${ExportPrefix}-DriftMachineArn"}
  PlanMachineArn:
    Description: Takes the main machine's input for plans and drift checks, and fails on any other.
    Value: !Ref PlanMachine
    Export: {Name: !Sub "${ExportPrefix}-PlanMachineArn"}
  PlanPolicyArn:
    Description: The managed policy for a role that may plan and check for drift, but not deploy.
    Value: !Ref PlanPolicy
    Export: {Name: !Sub "${ExportPrefix}-PlanPolicyArn"}
  Bucket:
    Description: Holds the revisions, and your own files under manifests/.
    Value: !Ref Bucket
    Export: {Name: !Sub "${ExportPrefix}-Bucket"}
  ClusterStepsRoleArn:
    Description: The role that each of AssumableRoleArns must trust.
    Value: !GetAtt ClusterStepsRole.Arn
    Export: {Name: !Sub "${ExportPrefix}-ClusterStepsRoleArn"}
  ReaderRoleArn:
    Description: The role that reads manifests, charts and secrets.
    Value: !GetAtt BeginRole.Arn
    Export: {Name: !Sub "${ExportPrefix}-ReaderRoleArn"}
