"""Generates the JSON Schemas, the manual's tables and the TypeScript options from the models.

Run `python -m scripts.schema` after changing a model.
"""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from pydantic.json_schema import GenerateJsonSchema

from kubestep.inputs.properties.base import PropertyModel
from kubestep.inputs.properties.resources import (
    BUILT_IN_ATTRIBUTES,
    MANIFEST_ONLY,
    ChartProperties,
    Properties,
    ReadinessRule,
)
from kubestep.inputs.properties.types import ADDONS_TYPE, CHART_TYPE, MANIFEST_TYPE, RESOURCE_TYPES
from kubestep_tools.app import app_root
from scripts import typescript_options

Schema = dict[str, Any]

_CONTENTS = {
    MANIFEST_TYPE: ("Manifest", "ManifestS3Uri", "Addons"),
    CHART_TYPE: ("Chart", "Repository", "ChartAssetURL"),
}
_DIALECT = "http://json-schema.org/draft-07/schema#"
_TABLE = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
# An editor sees `!Ref Name` as a string and `!If [...]` as a list, so both have to pass.
_FUNCTION = {
    "type": ["string", "array", "object"],
    "minProperties": 1,
    "maxProperties": 1,
    "propertyNames": {"pattern": "^(Ref|Fn::.+)$"},
}


class _PlainSchema(GenerateJsonSchema):
    """Leaves out null, which templates cannot hold, and titles, which repeat the names."""

    def model_schema(self, schema: Any) -> Schema:
        generated, model = super().model_schema(schema), schema["cls"]
        for name, docstring in _field_docstrings(model).items():
            generated["properties"][model.model_fields[name].alias]["description"] = docstring
        return generated

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        generated = super().default_schema(schema)
        if generated.get("default") in (None, [], {}):
            generated.pop("default", None)
        return generated

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field_docstrings(model: type[PropertyModel]) -> dict[str, str]:
    """Return the text that follows each field in the source of the model or of its bases."""
    docstrings = {}
    for owner in reversed([it for it in model.__mro__ if issubclass(it, PropertyModel)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docstrings[name] = inspect.cleandoc(text)
    return docstrings


def resource_schema(resource_type: str) -> Schema:
    """Return the schema of a resource's `Properties`, which cfn-lint takes as a registry schema."""
    model = (ChartProperties if resource_type == CHART_TYPE else Properties).model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_PlainSchema
    )
    properties = model["properties"]
    properties["Outputs"]["propertyNames"] = {"not": {"enum": list(BUILT_IN_ATTRIBUTES)}}
    schema = {
        "$schema": _DIALECT,
        "typeName": resource_type,
        "type": "object",
        "additionalProperties": False,
        "required": ["ServiceToken", *model["required"]],
        "properties": properties,
        "definitions": model["$defs"],
    }
    if resource_type == ADDONS_TYPE:
        for name in MANIFEST_ONLY:
            del properties[name]
        del schema["definitions"][ReadinessRule.__name__]
    else:
        schema["anyOf"] = [{"required": [name]} for name in _CONTENTS[resource_type]]
    return schema


def template_schema() -> Schema:
    """Return a schema for editors, which checks only the kubestep resources of a template."""
    definitions: Schema = {}
    rules = []
    for resource_type in RESOURCE_TYPES:
        schema, name = resource_schema(resource_type), _short_name(resource_type)
        del schema["$schema"], schema["typeName"]
        definitions |= schema.pop("definitions") | {name: schema}
        rules.append(
            {
                "if": {"required": ["Type"], "properties": {"Type": {"const": resource_type}}},
                "then": {"properties": {"Properties": {"$ref": f"#/definitions/{name}"}}},
            }
        )
    return {
        "$schema": _DIALECT,
        "properties": {"Resources": {"additionalProperties": {"allOf": rules}}},
        "definitions": {name: _with_functions(part) for name, part in definitions.items()}
        | {"Function": _FUNCTION},
    }


def _with_functions(schema: Schema) -> Schema:
    """Let an intrinsic function stand for any value inside `schema`."""

    def or_function(inner: Schema) -> Schema:
        inner = _with_functions(inner)
        notes = {key: inner.pop(key) for key in ("description", "default") if key in inner}
        return notes | {"anyOf": [inner, {"$ref": "#/definitions/Function"}]}

    widened = dict(schema)
    if "properties" in schema:
        widened["properties"] = {k: or_function(v) for k, v in schema["properties"].items()}
    for keyword in ("additionalProperties", "items"):
        if isinstance(schema.get(keyword), dict):
            widened[keyword] = or_function(schema[keyword])
    return widened


def generated_files(root: Path) -> dict[Path, str]:
    """Return what each generated file should hold."""
    folder, manual = root / "infra" / "schema", root / "docs" / "properties.md"
    files = {
        folder / f"{_short_name(name)}.json": json.dumps(resource_schema(name), indent=2) + "\n"
        for name in RESOURCE_TYPES
    }
    # YAML, because cfn-lint takes every .json file in the folder for a resource's schema.
    unshared = json.loads(json.dumps(template_schema()))
    files[folder / "template.schema.yaml"] = yaml.safe_dump(unshared, sort_keys=False, width=100)
    files[root / "infra" / "typescript" / "src" / "options.generated.ts"] = (
        typescript_options.source(*map(resource_schema, (ADDONS_TYPE, MANIFEST_TYPE, CHART_TYPE)))
    )
    files[manual] = _TABLE.sub(
        lambda match: match[1] + _table(match[2]) + match[3], manual.read_text(encoding="utf-8")
    )
    return files


def _table(name: str) -> str:
    schema, common = resource_schema(CHART_TYPE), resource_schema(MANIFEST_TYPE)["properties"]
    definitions = schema["definitions"]
    if name in definitions:
        schema, names = definitions[name], list(definitions[name]["properties"])
    elif name == "ChartOnly":
        names = [key for key in schema["properties"] if key not in common]
    else:
        wanted = {"Shared": False, "ManifestOnly": True}[name]
        names = [key for key in common if (key in MANIFEST_ONLY) == wanted]
    rows = ["| Property | Type | Default | Meaning |", "|---|---|---|---|"]
    for key in names:
        field = schema["properties"][key]
        default = "`" + json.dumps(field["default"]).strip('"') + "`" if "default" in field else ""
        default = "required" if key in schema.get("required", ()) else default
        rows.append(f"| `{key}` | {_type_of(field)} | {default} | {field['description']} |")
    return "\n".join(rows) + "\n"


def _type_of(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "maximum" in field:
        return f"{field['minimum']} to {field['maximum']}"
    if isinstance(field["type"], list):
        return "string or list" if "array" in field["type"] else "string"
    return {"object": "map", "array": "list"}.get(field["type"], str(field["type"]))


def _short_name(resource_type: str) -> str:
    return resource_type.removeprefix("Custom::")


def main() -> None:
    """Write the generated files into the checkout."""
    for path, text in generated_files(app_root()).items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
