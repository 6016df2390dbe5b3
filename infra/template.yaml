AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: kubestep deploys Kubernetes manifests and EKS add-ons as one transaction.

Globals:
  Function:
    Runtime: python3.13
    CodeUri: ../functions
    MemorySize: 1024
    Timeout: 120
    Environment:
      Variables:
        POWERTOOLS_SERVICE_NAME: kubestep
        KUBESTEP_BUCKET: !Ref Bucket
        KUBESTEP_DEPLOYER_ROLE_ARN: !GetAtt DeployerRole.Arn
        KUBESTEP_SECRET_PREFIX: kubestep/
        KUBESTEP_REVISIONS_KEPT: "20"

Resources:
  Bucket:
    Type: AWS::S3::Bucket

  DeployerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !Ref AWS::AccountId

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      DefinitionUri: ../statemachine/kubestep.asl.json
      DefinitionSubstitutions:
        BeginFunction: !GetAtt BeginFunction.Arn
        DiffFunction: !GetAtt DiffFunction.Arn
        OrderFunction: !GetAtt OrderFunction.Arn
        DeleteImmutableFunction: !GetAtt DeleteImmutableFunction.Arn
        ApplyFunction: !GetAtt ApplyFunction.Arn
        VerifyFunction: !GetAtt VerifyFunction.Arn
        PruneFunction: !GetAtt PruneFunction.Arn
        RestoreFunction: !GetAtt RestoreFunction.Arn
        FinishFunction: !GetAtt FinishFunction.Arn

  TriggerFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.trigger.handler
      Environment:
        Variables:
          KUBESTEP_STATE_MACHINE_ARN: !Ref StateMachine

  BeginFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.begin.handler

  DiffFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.diff.handler

  OrderFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.order.handler

  DeleteImmutableFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.delete_immutable.handler

  ApplyFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.apply.handler

  VerifyFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.verify.handler

  PruneFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.prune.handler

  RestoreFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.restore.handler

  FinishFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.finish.handler

  WatchdogFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: kubestep.steps.watchdog.handler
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
