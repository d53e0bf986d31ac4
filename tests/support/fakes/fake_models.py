"""A model whose values are a hash of its folder and its tokens.

It logs what it computes to the campaign's `calls.jsonl`, and obeys its `behaviour.json`:
`noise` makes values depend on the batch, `fail_on` and `nan_on` name a word, `seconds` slows each
batch, `flush_seconds` shortens the time between flushes, and `hang_after` stops after so many
batches until the file is removed.
"""

import json
import os
import time
import zlib
from pathlib import Path

import numpy as np

FAKED = ("classifier", "embedder", "xcomet-lite")


def ids_of(text):
    """Blind to case and spacing, as real tokenizers can be."""
    return np.array([zlib.crc32(word.encode()) >> 1 for word in text.lower().split()], np.int32)


class FakeModel:
    budget = 24
    workers = 1
    campaign = Path()

    def __init__(self, kind, folders, device, *_):
        self.kind, self.device = kind, "cpu"
        self.seed = zlib.crc32((folders["weights"] / "weights").read_bytes())
        self.orders = self.campaign / "behaviour.json"
        self.behaviour = json.loads(self.orders.read_text()) if self.orders.exists() else {}
        self.texts, self.batches = {}, 0
        if "flush_seconds" in self.behaviour:
            from detoxeval.scoring import inference

            inference.FLUSH_SECONDS = self.behaviour["flush_seconds"]
        self.log(event="load", gpu=os.environ.get("CUDA_VISIBLE_DEVICES"))

    def tokenize(self, inputs):
        tokens = [tuple(ids_of(text) for text in texts if text is not None) for texts in inputs]
        self.texts |= {self.key(ids): texts for ids, texts in zip(tokens, inputs, strict=True)}
        return tokens

    def at_limit(self, tokens):
        return len(tokens[0]) >= 20

    def compute(self, batch):
        if self.batches == self.behaviour.get("hang_after"):
            self.log(event="hang")
            deadline = time.monotonic() + 120
            while self.orders.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        self.batches += 1
        time.sleep(self.behaviour.get("seconds", 0))
        inputs = [self.texts[self.key(tokens)] for tokens in batch]
        words = {word for texts in inputs for text in texts for word in (text or "").split()}
        if self.behaviour.get("fail_on") in words:
            raise RuntimeError("injected failure")
        values = np.array([self.value(tokens) for tokens in batch], np.float32)
        if self.behaviour.get("noise"):
            values += np.random.default_rng(self.batches).normal(0, 1e-6, values.shape)
        if self.behaviour.get("nan_on") in words:
            values[:] = np.nan
        self.log(event="compute", inputs=inputs)
        return values

    def value(self, tokens):
        chance = np.random.default_rng([self.seed, zlib.crc32(self.key(tokens))])
        if self.kind == "classifier":
            return chance.dirichlet([1, 1])
        return chance.random(8 if self.kind == "embedder" else 1)

    def key(self, tokens):
        return b"|".join(ids.tobytes() for ids in tokens)

    def log(self, **entry):
        with (self.campaign / "calls.jsonl").open("a") as file:
            file.write(json.dumps({"kind": self.kind, "pid": os.getpid(), **entry}) + "\n")
