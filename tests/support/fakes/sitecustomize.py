"""With this folder on PYTHONPATH, inference jobs load fake models and never import torch."""

import sys

if "detoxeval.campaign.inference_job" in sys.orig_argv:
    from fake_models import FAKED, FakeModel

    from detoxeval.models import kinds

    real = kinds.load_model

    def load_model(kind, *rest, **options):
        return (FakeModel if kind in FAKED else real)(kind, *rest, **options)

    kinds.load_model = load_model
