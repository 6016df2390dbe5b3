import base64
import json

import boto3
import pytest
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import EndpointConnectionError
from botocore.stub import Stubber

from kubestep.aws import CONFIG, client_as
from kubestep.aws import client as own_client
from kubestep.features.secrets.fetch import resolve_secrets
from kubestep.inputs.manifest import Declared
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.objects.identity import ADDON_GROUP
from tests.input.reading import HEAD, SECRET_HEAD, read, thing

PREFIX = "kubestep/"
PASSWORD = 'hunter2 "🚀"\n\\1'
LOGIN = '{"password": ' + json.dumps(PASSWORD) + ', "pin": 1.10, "tls": true}'


@pytest.fixture
def aws(sandbox, monkeypatch):
    """Gives the resolver the sandbox's clients, and lists the requests that it sends."""
    calls = []

    def client(service, region):
        env = sandbox.env
        session = boto3.Session(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"])
        made = session.client(
            service,
            region or env["AWS_DEFAULT_REGION"],
            endpoint_url=env["AWS_ENDPOINT_URL"],
            config=CONFIG,
        )
        made.meta.events.register("before-call", lambda model, **_: calls.append(model.name))
        return made

    monkeypatch.setattr("kubestep.aws.client", client)
    return calls


@pytest.fixture
def login(sandbox, aws, unique):
    return sandbox.client("secretsmanager").create_secret(Name=PREFIX + unique, SecretString=LOGIN)


def secret(*parts):
    return "{{resolve:secretsmanager:" + ":".join(parts) + "}}"


def resolve(value):
    (declared,), _ = resolve_secrets(read(f"{HEAD}v: {json.dumps(value)}").objects, PREFIX)
    return declared.obj["v"]


def refusal(value):
    with pytest.raises(KubestepError, match=r"^Manifest, line 1: Thing/a: v") as caught:
        resolve(value)
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


def test_references_resolve_anywhere_with_one_request(login, aws):
    password, pin = (secret(login["Name"], "SecretString", key) for key in ("password", "pin"))
    declared = read(f"{HEAD}v: [{{'{pin}': 'a:{password}@${{Pin}}'}}]", Pin=pin).objects
    before = json.dumps(declared)

    resolved, used = resolve_secrets(declared, PREFIX)

    assert resolved == [(thing(v=[{"1.10": f"a:{PASSWORD}@1.10"}]), "Manifest, line 1")]
    assert set(used.values()) == {PASSWORD, "1.10"}
    assert aws == ["GetSecretValue"]
    assert json.dumps(declared) == before


def test_names_arns_and_empty_segments_all_work(login):
    for name in (login["Name"], login["ARN"]):
        forms = [secret(name), secret(name, "SecretString"), secret(name, "SecretString:::")]
        assert resolve([*forms, secret(name, "", "tls")]) == [LOGIN, LOGIN, LOGIN, "true"]


def test_a_stage_or_a_version_id_picks_an_earlier_value(sandbox, login):
    name = login["Name"]
    sandbox.client("secretsmanager").put_secret_value(SecretId=name, SecretString="rotated")
    by_stage = secret(name, "SecretString::AWSPREVIOUS")
    by_id = secret(name, "SecretString::", login["VersionId"])
    assert resolve([secret(name), by_stage, by_id]) == ["rotated", LOGIN, LOGIN]


def test_secure_parameters_resolve_by_version(sandbox, aws, unique):
    name = f"/{PREFIX}{unique}"
    for value in ("first", "second"):
        sandbox.client("ssm").put_parameter(
            Name=name, Value=value, Type="SecureString", Overwrite=True
        )
    references = ["{{resolve:ssm-secure:" + text + "}}" for text in (name, name[1:], f"{name}:1")]
    assert resolve(references) == ["second", "second", "first"]


def test_a_secrets_value_is_never_scanned_again(sandbox, login):
    inner = secret(login["Name"])
    sandbox.client("secretsmanager").create_secret(Name=f"{login['Name']}-2", SecretString=inner)
    assert resolve(secret(f"{login['Name']}-2")) == inner


def test_a_reference_in_secret_data_ends_up_encoded_once(login):
    reference = "u:" + secret(login["Name"], "SecretString", "password")
    data = {
        "plain": reference,
        "hidden": base64.b64encode(reference.encode()).decode(),
        "b": "/w==",
    }
    (declared,), _ = resolve_secrets(read(f"{SECRET_HEAD}data: {json.dumps(data)}").objects, PREFIX)
    expected = base64.b64encode(f"u:{PASSWORD}".encode()).decode()
    assert declared.obj["data"] == {"plain": expected, "hidden": expected, "b": "/w=="}


def test_a_secret_cannot_break_an_addons_configuration(login):
    configuration = json.dumps({"token": secret(login["Name"], "SecretString", "password")})
    addon = thing(apiVersion=f"{ADDON_GROUP}/v1", spec={"configurationValues": configuration})
    (declared,), _ = resolve_secrets([Declared(addon, "Addons.a")], PREFIX)
    assert json.loads(declared.obj["spec"]["configurationValues"]) == {"token": PASSWORD}


def test_what_is_missing_is_named(sandbox, login):
    name = login["Name"]
    sandbox.client("secretsmanager").create_secret(Name=f"{name}-t", SecretString="hunter2")
    sandbox.client("secretsmanager").create_secret(Name=f"{name}-b", SecretBinary=b"hunter2")
    assert f"secret {name}-x does not exist" in refusal(secret(f"{name}-x"))
    assert f"parameter /{name} does not exist" in refusal("{{resolve:ssm-secure:/" + name + "}}")
    assert "has no key 'user'" in refusal(secret(name, "SecretString", "user"))
    assert "is no JSON object" in refusal(secret(f"{name}-t", "SecretString", "user"))
    assert "is binary" in refusal(secret(f"{name}-b"))


@pytest.fixture
def no_clients(monkeypatch):
    monkeypatch.setattr("kubestep.aws.client", None)


def test_a_manifest_without_references_needs_no_client(no_clients):
    assert resolve("{{ .Values.a }} {{resolve}}") == "{{ .Values.a }} {{resolve}}"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("{{resolve:ssm:/kubestep/a}}", "Pass it in Substitutions, or use ssm-secure"),
        ("{{resolve:vault:hunter2}}", "malformed"),
        ("{{resolve:secretsmanager:kubestep/a hunter2", "malformed"),
        ("{{resolve:ssm-secure:/kubestep/a:latest}}", "malformed"),
        (secret("kubestep/${Unset}"), "malformed"),
        (secret("kubestep/a", "password"), "malformed"),
        (secret("kubestep/a", "SecretString", "", "AWSPREVIOUS", "id"), "not both"),
    ],
)
def test_bad_references_are_refused_before_any_request(no_clients, value, expected):
    assert expected in refusal(value)


def test_an_identity_cannot_hold_a_reference(no_clients):
    with pytest.raises(KubestepError, match=r"metadata\.name cannot hold a secret reference"):
        resolve_secrets([Declared(thing(secret("kubestep/a")), "Manifest, line 1")], PREFIX)


@pytest.fixture
def failing_client(sandbox, monkeypatch):
    session = boto3.Session("key", "secret", region_name="us-east-1")
    client = session.client("secretsmanager", endpoint_url=sandbox.env["AWS_ENDPOINT_URL"])
    monkeypatch.setattr("kubestep.aws.client", lambda *_: client)
    return client


@pytest.mark.parametrize(
    ("code", "status", "fault"),
    [
        ("ThrottlingException", 400, TransientError),
        ("InternalServiceError", 500, TransientError),
        ("AccessDeniedException", 400, KubestepError),
    ],
)
def test_only_faults_that_may_pass_are_retried(failing_client, code, status, fault):
    with Stubber(failing_client) as stubber, pytest.raises(fault, match=f"kubestep/a .*{code}"):
        stubber.add_client_error("get_secret_value", code, http_status_code=status)
        resolve(secret("kubestep/a"))


def test_a_connection_fault_is_retried(failing_client):
    def unplug(**_):
        raise EndpointConnectionError(endpoint_url="unplugged")

    failing_client.meta.events.register("before-call", unplug)
    with pytest.raises(TransientError, match="Could not connect"):
        resolve(secret("kubestep/a"))


def test_a_secret_is_read_in_the_region_that_its_arn_names(sandbox, monkeypatch, unique):
    env = sandbox.env
    keys = env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"]
    session = boto3.Session(*keys, region_name=env["AWS_DEFAULT_REGION"])
    monkeypatch.setenv("AWS_ENDPOINT_URL", env["AWS_ENDPOINT_URL"])
    monkeypatch.setattr("kubestep.aws._own_session", lambda: session._session)
    monkeypatch.setattr("kubestep.aws.client", own_client.__wrapped__)
    elsewhere = session.client("secretsmanager", "ap-south-1", endpoint_url=env["AWS_ENDPOINT_URL"])
    made = elsewhere.create_secret(Name=PREFIX + unique, SecretString="far")

    assert resolve(secret(made["ARN"])) == "far"
    assert "does not exist" in refusal(secret(made["Name"]))


def test_a_roles_client_is_kept_until_its_keys_are_renewed(monkeypatch):
    keys = (ReadOnlyCredentials(key, "secret", "token") for key in "aab")
    session = boto3.Session("own", "secret", region_name="us-east-1")
    monkeypatch.setattr("kubestep.aws._own_session", lambda: session._session)
    monkeypatch.setattr("kubestep.aws.keys_of", lambda _: next(keys))
    clients = [client_as("role", "sts") for _ in range(3)]
    assert clients[0] is clients[1] is not clients[2]
