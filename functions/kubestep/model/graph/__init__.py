"""The order in which a release's objects are applied and deleted."""

from kubestep.model.graph.admission import governed, is_admission
from kubestep.model.graph.applying import Wave, waves
from kubestep.model.graph.declared import Outside
from kubestep.model.graph.deleting import deletion_layers

__all__ = ["Outside", "Wave", "deletion_layers", "governed", "is_admission", "waves"]
