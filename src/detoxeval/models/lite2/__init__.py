"""The model behind the protocol `lite2`. docs/lite.md is its card.

network.py is the network. The other files cut long texts for it, and turn its logits into values.
Importing this one costs no torch.
"""

from pathlib import Path

BASE = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
BASE_REVISION = "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
TRAINED = Path(__file__).with_name("trained.safetensors")
"""What training adds to the base model. `python -m recipes.lite2` writes it."""

LONGEST_TEXT = 20_000
"""In characters. A pair with a longer text is not read, and gets the worst values."""

TOXIC_WORDS = 3
"""The most that are named for one output."""
VALUES = (
    *("sta", "sim", "fl", "toxicity_source", "toxicity_output"),
    *(
        f"{span}_{end}"
        for span in (*(f"toxic_{number}" for number in range(TOXIC_WORDS)), "from", "to")
        for end in ("start", "end")
    ),
)
"""What the model gives for each pair, in order: five logits, and the ends of the words to blame."""
