"""XCOMET-lite in `unbabel-comet`, as a script for that library's environment.

Arguments: the model's folder, a JSON list of [output, source, reference or null], a batch size and
the file to write the scores to. It serves as the baseline, and as a check of the native network.
"""

import json
import logging
import sys
import time
from pathlib import Path

import torch
from comet.encoders import str2encoder
from comet.encoders.base import Encoder
from comet.encoders.bert import BERTEncoder
from comet.models import XCOMETMetric
from transformers import AutoConfig, AutoTokenizer, DebertaV2Model

TRAINING_ONLY = ("dropout_mask", "dropout_fill", "wordloss.weight", "position_ids")


class DebertaEncoder(BERTEncoder):
    """The library has none."""

    uses_token_type_ids = False

    def __init__(self, folder):
        Encoder.__init__(self)
        self.model = DebertaV2Model(AutoConfig.from_pretrained(folder))
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        # A generic tokenizer class would join two texts with neither CLS nor SEP.
        self.tokenizer.build_inputs_with_special_tokens = lambda a, b: [first, *a, last, *b, last]

    @classmethod
    def from_pretrained(cls, folder, *_):
        return cls(folder)

    def forward(self, input_ids, attention_mask, **_):
        states = self.model(input_ids, attention_mask, output_hidden_states=True).hidden_states
        last = {"sentemb": states[-1][:, 0], "wordemb": states[-1]}
        return last | {"all_layers": states, "attention_mask": attention_mask}


def load(folder):
    str2encoder["DeBERTa"] = DebertaEncoder
    state = torch.load(folder / "pytorch_model.bin", weights_only=True)
    model = XCOMETMetric(
        encoder_model="DeBERTa",
        pretrained_model=str(folder),
        word_layer=json.loads((folder / "config.json").read_text()).get("word_layer", 8),
        hidden_sizes=[len(state[f"estimator.ff.{at}.weight"]) for at in (0, 3)],
        load_pretrained_weights=False,
    )
    model.layerwise_attention.transform_fn = torch.softmax  # The library's default is sparsemax.
    report = model.load_state_dict(state, strict=False)
    assert all(key.endswith(TRAINING_ONLY) for keys in report for key in keys), report
    return model


def main(folder, triples, batch_size, target):
    logging.disable(logging.WARNING)
    samples = [
        {"mt": output, "src": source} | ({} if reference is None else {"ref": reference})
        for output, source, reference in json.loads(Path(triples).read_text())
    ]
    model = load(Path(folder))
    gpus = int(torch.cuda.is_available())
    start, spent = time.monotonic(), time.process_time()
    scores = model.predict(samples, int(batch_size), gpus, progress_bar=False).scores
    times = {"seconds": time.monotonic() - start, "cpu_seconds": time.process_time() - spent}
    Path(target).write_text(json.dumps(times | {"fl": scores}))


if __name__ == "__main__":
    main(*sys.argv[1:])
