"""Whether an object whose change is immutable may be deleted and recreated."""

from kubestep.model import guards
from kubestep.model.annotations import REPLACE, replace_mode
from kubestep.model.charter import Policy
from kubestep.model.identity import Identity, Object
from kubestep.model.ownership import Ownership


def is_requested(declared: Object, policy: Policy) -> bool:
    mode = replace_mode(declared)
    return policy.settings.replace if mode is None else mode != "false"


def refusal(
    declared: Object,
    live: Object,
    standing: Ownership,
    policy: Policy,
    *,
    release: str,
    owns_borrowed: bool,
) -> str | None:
    """What the user would have to do to allow it, or None if it is allowed."""
    if reason := guards.part_of_the_cluster(Identity.of(declared)):
        return f"It is never replaced, because {reason}."
    # A rename has to be able to replace, so only the claims of other stacks stand in the way.
    strangers = [c for c in standing.claims if not Ownership(claims=[c]).is_open_to(release)]
    if not owns_borrowed and (standing.origin == "borrowed" or strangers):
        whose = f"shared with {', '.join(strangers)}" if strangers else "borrowed"
        return (
            f"It is {whose}, so it is not replaced. Deploy it unchanged with "
            "`TakeOwnership: true` first, and then with `Replace: true`."
        )
    if reason := guards.bears_data(declared, live):
        return f"{reason}. Annotate it with `{REPLACE}: force` to delete and recreate it."
    if is_requested(declared, policy):
        return None
    if replace_mode(declared) == "false":
        return f'Remove its `{REPLACE}: "false"` to let `Replace: true` delete and recreate it.'
    return "Set `Replace: true` to delete and recreate it."
