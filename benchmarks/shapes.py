"""Models with random weights and the official widths, and the arithmetic that they need."""

import json
import shutil
import time

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from detoxeval.models import hub
from detoxeval.models.encoders.xcomet import ENCODER, Heads
from detoxeval.models.linear import speed_up

SHAPES = {"toxicity": (24, 1024), "similarity": (12, 768), "fluency": (12, 768)}

_HAS_XLMR_TOKENIZER = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
_SPECIAL = {"cls_token": "<s>", "sep_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
_MDEBERTA = {
    "relative_attention": True,
    "position_buckets": 256,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": "p2c|c2p",
    "position_biased_input": False,
}


def build(folder, share, tokenizer=None):
    """`share` is the part of each model's depth that is kept. All take one tokenizer: XLM-R's."""
    torch.manual_seed(0)
    tokenizer = tokenizer or Tokenizer.from_file(str(_tokenizer_file()))

    def config(role, model_type, **settings):
        layers, width = depth(role, share), SHAPES[role][1]
        sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
        others = {"num_attention_heads": width // 64, "vocab_size": 250_002, "pad_token_id": 1}
        return AutoConfig.for_model(model_type, **sizes, **others, **settings)

    toxicity = config("toxicity", "xlm-roberta", max_position_embeddings=514)
    toxicity.id2label = {0: "neutral", 1: "toxic"}
    AutoModelForSequenceClassification.from_config(toxicity).save_pretrained(folder / "toxicity")
    _add_tokenizer(folder / "toxicity", tokenizer)

    AutoModel.from_config(config("similarity", "bert")).save_pretrained(folder / "bert")
    _add_tokenizer(folder / "bert", tokenizer)
    parts = [modules.Transformer(str(folder / "bert"), max_seq_length=256)]
    parts += [modules.Pooling(768, "cls"), modules.Dense(768, 768), modules.Normalize()]
    embedder = SentenceTransformer(modules=parts, device="cpu")
    embedder.save(str(folder / "similarity"), create_model_card=False)
    shutil.rmtree(folder / "bert")

    layers = depth("fluency", share)
    fluency = config("fluency", "deberta-v2", word_layer=2 * layers // 3, **_MDEBERTA)
    fluency.save_pretrained(folder / "fluency")
    heads = Heads(layers, 768, 3072, 1024)
    heads.hidden2tag.bias.data[0] += 1.5  # As in a trained model, most tokens are in no span.
    state = AutoModel.from_config(fluency).state_dict(prefix=ENCODER) | heads.state_dict()
    torch.save(state, folder / "fluency/pytorch_model.bin")
    _add_tokenizer(folder / "fluency", tokenizer)


def train_tokenizer(texts):
    """For a machine with no network. It cuts the task's texts about as finely as XLM-R's."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=30_000, special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def depth(role, share):
    return max(1, round(SHAPES[role][0] * share))


def needed_operations(triples, share):
    """Each distinct input once, through every layer, with no padding."""
    tokenizer = Tokenizer.from_file(str(_tokenizer_file()))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = list({text for triple in triples for text in triple})
    ids = {t: tuple(e.ids) for t, e in zip(texts, tokenizer.encode_batch(texts), strict=True)}
    singles, passes = set(ids.values()), set()
    for output, source, reference in ([ids[text] for text in triple] for triple in triples):
        contexts = (source[1:], reference[1:], source[1:] + reference[1:])
        passes |= {(output + context)[:510] for context in contexts}
    lengths = {
        "toxicity": [min(512, len(sequence)) for sequence in singles],
        "similarity": [min(256, len(sequence)) for sequence in singles],
        "fluency": [len(sequence) for sequence in passes],
    }
    total = 0
    for role, (_, width) in SHAPES.items():
        attention = 8 if role == "fluency" else 4  # DeBERTa compares with distances too.
        layer = sum(n * (24 * width**2 + attention * n * width) for n in lengths[role])
        total += depth(role, share) * layer
    return total


@torch.inference_mode()
def product_rate():
    """Operations a second of a large 32-bit product: the best of torch's two libraries."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows, layer = torch.randn(4096, 1024, device=device), torch.nn.Linear(1024, 4096, device=device)
    rates = []
    for tuned in (False, True):
        if tuned:
            speed_up(layer, device)
        start, products = time.monotonic(), 0
        while time.monotonic() - start < 4:
            layer(rows)[0, 0].item()
            products += 1
        rates.append(products * 2 * 4096 * 1024 * 4096 / (time.monotonic() - start))
    return max(rates)


def _tokenizer_file():
    return hub.fetch(*_HAS_XLMR_TOKENIZER) / "tokenizer.json"


def _add_tokenizer(folder, tokenizer):
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": 512, **_SPECIAL}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
