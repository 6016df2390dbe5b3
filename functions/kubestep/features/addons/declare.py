"""Turns a resource's properties into one object for each add-on.

Tags and configuration are checked here, so that a mistake is reported before any add-on changes.
"""

import json
from typing import Any

from kubestep.features.addons import tags
from kubestep.inputs.manifest import Declared, ReadObjects, parse_yaml_value
from kubestep.inputs.properties.resources import AddonProperties, Properties
from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep.model.errors import KubestepError
from kubestep.model.fields.addon_spec import addon_object
from kubestep.model.objects.identity import Identity
from kubestep.model.objects.kinds import ADDON
from kubestep.model.secrets.references import OPENING

DEFAULT_ADDONS = ("coredns", "kube-proxy")


def read_addons(resource_type: str, properties: Properties, *, auto_mode: bool) -> ReadObjects:
    """Returns an object for each enabled add-on, the default ones included.

    Auto Mode brings its own DNS and proxy, so there the defaults have to be asked for.
    """
    defaults = DEFAULT_ADDONS if resource_type == ADDONS_TYPE and not auto_mode else ()
    listed = {name: AddonProperties() for name in defaults} | properties.addons
    enabled = {name: addon for name, addon in listed.items() if addon.enabled}
    declared = [
        Declared(addon_object(name, _spec(name, addon, properties)), f"Addons.{name}")
        for name, addon in enabled.items()
    ]
    warnings = []
    if properties.fargate and "coredns" not in enabled:
        warnings.append("Fargate has no effect, since this resource does not manage coredns.")
    return ReadObjects(declared, warnings)


def preserved_addons(properties: Properties) -> list[Identity]:
    """Returns the add-ons that are disabled with `Preserve`, whatever the last revision said."""
    entries = properties.addons.items()
    return [Identity(*ADDON, "", name) for name, it in entries if it.preserve and not it.enabled]


def _spec(name: str, addon: AddonProperties, properties: Properties) -> dict[str, Any]:
    configuration = _configuration(name, addon.configuration_values)
    implied = None
    if name == "coredns" and properties.fargate:
        # That alone says nothing of the configuration which a takeover finds.
        implied = ["configuration"] if configuration is None and properties.take_ownership else None
        configuration = {"computeType": "Fargate"} | (configuration or {})
    tags.check(properties.tags, "Tags")
    tags.check(properties.tags | addon.tags, f"Addons.{name}.Tags")
    spec = {
        "version": addon.version,
        "configuration": configuration,
        "serviceAccountRoleArn": addon.service_account_role_arn,
        "podIdentityAssociations": _roles_by_account(name, addon),
        "tags": properties.tags | addon.tags,
        "resolveConflictsOnCreate": addon.resolve_conflicts_on_create,
        "resolveConflictsOnUpdate": addon.resolve_conflicts_on_update,
        "preserve": addon.preserve,
        "wait": addon.wait,
        "implied": implied,
        "secretKeys": [k for k, v in (configuration or {}).items() if OPENING in json.dumps(v)],
    }
    return {key: value for key, value in spec.items() if value is not None}


def _configuration(name: str, text: str | None) -> dict[str, Any] | None:
    """Returns the configuration, parsed before any secret goes in and can change its structure."""
    source = f"Addons.{name}.ConfigurationValues"
    value = parse_yaml_value(text or "", source)
    if not isinstance(value, dict | None):
        raise KubestepError(f'{source} must hold a map, such as {{"replicaCount": 3}}.')
    return value and dict(sorted(value.items()))


def _roles_by_account(name: str, addon: AddonProperties) -> dict[str, str] | None:
    if "pod_identity_associations" not in addon.model_fields_set:
        return None
    roles: dict[str, str] = {}
    for each in addon.pod_identity_associations:
        if roles.setdefault(each.service_account, each.role_arn) != each.role_arn:
            raise KubestepError(
                f"Addons.{name}.PodIdentityAssociations gives {each.service_account} two roles. "
                "A service account can have only one."
            )
    return roles
