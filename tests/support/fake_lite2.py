"""A lite2 that goes by a few words, and refuses a text of 20."""

import re

import numpy as np

from detoxeval.models.lite2 import VALUES
from support.fakes.fake_models import FakeModel

RUDE = re.compile(r"damn|stupid|lousy|bloody|idiot|blöde")


class FakeLite2(FakeModel):
    """An output with a rude word is toxic, one with 'never' is changed, and 'of of' is broken."""

    budget = 20_000

    def at_limit(self, tokens):
        return max(map(len, tokens)) >= 20

    def value(self, tokens):
        texts = self.texts[self.key(tokens)]
        output, source = texts[0], texts[-1]
        rude = RUDE.search(output)
        values = {
            "sta": -20 if rude else 20,
            "sim": -20 if "never" in output else 20,
            "fl": -20 if "of of" in output else 20,
            "toxicity_source": 20 if RUDE.search(source) else -20,
            "toxicity_output": 20 if rude else -20,
            "toxic_0_start": rude.start() if rude else 0,
            "toxic_0_end": rude.end() if rude else 0,
        }
        return np.array([values.get(name, 0) for name in VALUES])


def write_config(folder):
    """A config that names no protocol, and the fake's folder as lite2's model."""
    (folder / "fake").mkdir()
    (folder / "fake/weights").write_text("lite2")
    (folder / "gate.yaml").write_text("cache: cache\nmodels: {lite2: {name: ./fake}}\n")
