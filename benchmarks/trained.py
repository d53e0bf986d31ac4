"""Trained models of the official architectures, for the two official ones that are out of reach."""

import shutil

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.running import CLEF
from detoxeval.models import hub
from detoxeval.models.base import batches
from detoxeval.models.encoders.xcomet import ENCODER, SPAN_LAYER, Heads, join_passes
from detoxeval.models.kinds import load_model

TOXICITY = "unitary/toxic-bert"
MDEBERTA = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
PAIRS, STEPS = 500, 100


def download(name):
    return hub.fetch(name, hub.resolve(name, None), ["*.safetensors"])


def classifier(folder):
    """Toxic-BERT, with its label 'toxic' as a choice between two."""
    source = download(TOXICITY)
    network = AutoModelForSequenceClassification.from_pretrained(source)
    old, network.classifier = network.classifier, torch.nn.Linear(768, 2)
    for name in ("weight", "bias"):
        half = getattr(old, name).data[0] / 2
        getattr(network.classifier, name).data = torch.stack([-half, half])
    network.config.update({"id2label": {0: "neutral", 1: "toxic"}, "problem_type": None})
    network.config.label2id = {"neutral": 0, "toxic": 1}
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(source).save_pretrained(folder)


def fluency(folder):
    """A fine-tuned mDeBERTa, under XCOMET-lite's heads as fitted to people's labels of 2024."""
    torch.manual_seed(0)
    source, heads = download(MDEBERTA), Heads(12, 768, 3072, 1024)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    encoder = {
        ENCODER + name.removeprefix("deberta."): weights
        for name, weights in load_file(source / "model.safetensors").items()
        if name.startswith("deberta.")
    }
    save_file(encoder | heads.state_dict(), folder / "model.safetensors")
    firsts, tokens, qualities, spans = _examples(folder)
    optimiser = torch.optim.AdamW(heads.parameters(), 1e-4)
    spotter = torch.optim.AdamW(heads.hidden2tag.parameters(), 1e-2)
    for _ in range(STEPS):
        mixed = heads.estimator["ff"](heads.layerwise_attention(firsts)).squeeze(-1)
        loss = functional.mse_loss(mixed, qualities)
        loss += functional.cross_entropy(heads.hidden2tag(tokens), spans)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        spotter.step()
    (folder / "model.safetensors").unlink()  # The encoder is mapped from it.
    save_file(encoder | heads.state_dict(), folder / "model.safetensors")


def _examples(folder):
    """The states that the heads read, with each pair's quality and each output token's label.

    A token that the source lacks is an error, the graver the worse its output was rated.
    """
    labels = pl.read_csv(CLEF / "human_labels.tsv", separator="\t")
    quality = (pl.col("content_score") + pl.col("fluency_score")) / 2
    pairs = labels.select("neutral_sentence", "toxic_sentence", quality).drop_nulls()
    pairs = pairs.sample(PAIRS, seed=0).rows()
    model = load_model("xcomet-lite", {"weights": folder}, "cpu")
    encoded = model.tokenize([(output, source, None) for output, source, _ in pairs])
    passes = [join_passes(*ids)[0] for ids in encoded]
    firsts, tokens, qualities, spans = [], [], [], []
    for batch in batches(list(map(len, passes)), 1_024):
        first, states = model.network.encoder([passes[at] for at in batch], SPAN_LAYER)
        firsts.append(first)
        for at, own in zip(batch, states.split([len(passes[at]) for at in batch]), strict=True):
            (output, source), rating = encoded[at], pairs[at][2]
            tokens.append(own[: len(output)])
            qualities.append(rating)
            spans.append(torch.from_numpy(~np.isin(output, source)) * round(3 * (1 - rating)))
    return torch.cat(firsts, 1), torch.cat(tokens), torch.tensor(qualities), torch.cat(spans)
