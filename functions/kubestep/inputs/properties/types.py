"""The names of kubestep's own resource types. Their models are slow to load, and lie apart."""

MANIFEST_TYPE = "Custom::KubernetesManifest"
ADDONS_TYPE = "Custom::EksAddons"
CHART_TYPE = "Custom::HelmChart"
RESOURCE_TYPES = (MANIFEST_TYPE, ADDONS_TYPE, CHART_TYPE)
