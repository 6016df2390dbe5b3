"""Handlers that do what their event says."""

import base64
import json
import os
import ssl
import time
from contextlib import suppress

import boto3
import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

s3 = boto3.client("s3", config=Config(retries={"total_max_attempts": 1}))


def trigger(event, _context):
    properties = event["ResourceProperties"]
    if "Answer" in properties:
        answer(event, **properties["Answer"])
    elif "Silent" not in properties:
        states = boto3.client("stepfunctions")
        with suppress(states.exceptions.ExecutionAlreadyExists):
            states.start_execution(
                stateMachineArn=os.environ["MACHINE"],
                name=event["RequestId"],
                input=json.dumps({"request": event}),
            )


def work(event, context):
    if "say" in event:
        print(event["say"])
    if "put" in event:
        s3.put_object(Bucket=os.environ["BUCKET"], Key=event["put"], Body=b"x")
    if "raise" in event:
        raise LookupError(event["raise"])
    if "request" in event:
        answer(event["request"], Data={"Greeting": os.environ["GREETING"]})
    time.sleep(event.get("sleep", 0))
    return {
        "replies": [call_cluster(*call) for call in event.get("cluster", [])],
        "environment": dict(os.environ),
        "pid": os.getpid(),
        "remaining": context.get_remaining_time_in_millis(),
    }


def watchdog(event, _context):
    s3.put_object(Bucket=os.environ["BUCKET"], Key=event["detail"]["name"], Body=json.dumps(event))


def answer(request, **fields):
    echoed = {name: request[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    body = {"Status": "SUCCESS", "PhysicalResourceId": "probe", **echoed, **fields}
    urllib3.request("PUT", request["ResponseURL"], body=json.dumps(body), retries=False)


def call_cluster(method, path, body=None):
    cluster = boto3.client("eks").describe_cluster(name="sandbox")["cluster"]
    authority = base64.b64decode(cluster["certificateAuthority"]["data"]).decode()
    pool = urllib3.PoolManager(ssl_context=ssl.create_default_context(cadata=authority))
    headers = {"Authorization": f"Bearer {token(boto3.client('sts'), os.environ['ROLE'])}"}
    reply = pool.request(
        method, cluster["endpoint"] + path, json=body, headers=headers, retries=False
    )
    return [reply.status, reply.data.decode()]


def token(sts, role, cluster="sandbox", expires=60, action="GetCallerIdentity"):
    keys = sts.assume_role(RoleArn=role, RoleSessionName="probe")["Credentials"]
    signer = SigV4QueryAuth(
        Credentials(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]),
        "sts",
        sts.meta.region_name,
        expires,
    )
    url = f"{sts.meta.endpoint_url}/?Action={action}&Version=2011-06-15"
    request = AWSRequest("GET", url, {"x-k8s-aws-id": cluster} if cluster else {})
    signer.add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")
