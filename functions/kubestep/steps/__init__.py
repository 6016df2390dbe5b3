"""One module per Lambda, named after its state."""

import gc

# A step loads whole manifests, which hold no cycles. At the default it would scan them many times.
gc.set_threshold(100_000)
