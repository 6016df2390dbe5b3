import pytest

from tests.input.reading import HEAD, SECRET_HEAD, objects, read, refusal, thing


def test_named_placeholders_are_replaced_in_values_keys_and_names():
    manifest = HEAD.replace("a}", "'${Env}-web'}") + "${Env}: ${Env}/${Env} ${HOME} ${Env:-x} $Env"
    assert objects(manifest, Env="prod") == [
        thing("prod-web", prod="prod/prod ${HOME} ${Env:-x} $Env")
    ]


@pytest.mark.parametrize(
    "value",
    ["x\n---\nkind: Pod", "{a: 1}", "3", "true", '"', r"\1\g<0>", "${Other}", "${Other:json}"],
)
def test_a_value_stays_the_same_text(value):
    assert objects(HEAD + "v: ${Value}", Value=value, Other="1") == [thing(v=value)]


@pytest.mark.parametrize(
    ("text", "value"),
    [("3", 3), ("false", False), ('"3"', "3"), ('{"a": ["${Value}"]}', {"a": ["${Value}"]})],
)
def test_a_json_placeholder_becomes_that_json(text, value):
    assert objects(HEAD + "v: ${Value:json}", Value=text) == [thing(v=value)]


@pytest.mark.parametrize("text", ["hunter2", "", "1 2", "NaN", "1e999", "{'hunter2': 1}", "]"])
def test_bad_json_is_refused_by_name_and_not_quoted(text):
    message = refusal(HEAD + "v: ${Value:json}", Value=text)
    assert message.startswith("Manifest, line 1: Substitutions.Value is used as")
    assert "hunter2" not in message


def test_a_substitution_cannot_add_an_object():
    assert "found text" in refusal("kind: List\nitems: ['${More:json}']", More="{}")


def test_keys_that_collide_are_refused():
    assert "two keys of one map are the same" in refusal(HEAD + "${Key}: 1\nv: 2", Key="v")


def test_secret_data_is_checked_after_substitution():
    assert objects(SECRET_HEAD + "data:\n  a: ${A}", A="aGk=")[0]["data"] == {"a": "aGk="}
    assert "data.a is not base64" in refusal(SECRET_HEAD + "data:\n  a: ${A}", A="hi!")


@pytest.mark.parametrize(
    "value",
    ["arn:${Token[TOKEN.12]}", "['#{Token[TOKEN.3]}']", "-1.888154589708815e+289", "${Arn}"],
)
def test_unresolved_cdk_tokens_are_refused(value):
    assert "unresolved CDK token" in refusal(f"{HEAD}v: {value}", Arn="${Token[AWS.Region.9]}")


def test_likely_slips_get_warnings():
    assert read(HEAD + "v: port ${Port:json} ${Hots}", Port="1", Host="h").warnings == [
        "${Port:json} is left as written where it is not a whole value.",
        "The manifest does not use these Substitutions: Host.",
    ]
