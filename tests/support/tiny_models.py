"""Random-weight models of the real architectures, small enough to build in a test."""

import string

import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification
from transformers import PreTrainedTokenizerFast as FastTokenizer

from detoxeval.models.encoders.xcomet import ENCODER, Heads

SPECIAL = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
VOCABULARY = [
    *SPECIAL.values(),
    *string.ascii_lowercase,
    *(f"##{c}" for c in string.ascii_lowercase + "12"),
]
SHAPE = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "max_position_embeddings": 514,
    "pad_token_id": 1,
    "initializer_range": 0.2,
}
MDEBERTA = {
    "num_hidden_layers": 12,
    "relative_attention": True,
    "position_buckets": 256,
    "max_position_embeddings": 512,
    "max_relative_positions": -1,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "type_vocab_size": 0,
}
TEXTS = ["a", "you are wrong", "so very wrong indeed", "", "[PAD] ü", "word " * 300, "the end"]
SINGLES = [(text,) for text in TEXTS]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="No CUDA device.")
NO_MPS = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="No MPS device.")
GPUS = [pytest.param("cuda", marks=NO_GPU), pytest.param("mps", marks=NO_MPS)]
DEVICES = ["cpu", *GPUS]


def save_tokenizer(folder):
    ids = {token: at for at, token in enumerate(VOCABULARY)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[(name, ids[name]) for name in ("[CLS]", "[SEP]")]
    )
    FastTokenizer(tokenizer_object=tokenizer, model_max_length=512, **SPECIAL).save_pretrained(
        folder
    )


def randomise(network):
    """Biases and norms start as zeros and ones, which would hide a path that ignores them."""
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def save_network(folder, architecture, model_type, **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **SHAPE | settings)
    randomise(architecture.from_config(config)).save_pretrained(folder)
    save_tokenizer(folder)
    return folder


def classifier(folder, model_type="xlm-roberta", **settings):
    return save_network(folder, AutoModelForSequenceClassification, model_type, **settings)


def embedder(folder, pooling="cls", model_type="bert", **settings):
    """Like LaBSE with 'cls', and like MiniLM with any other pooling."""
    encoder = save_network(folder.with_suffix(".base"), AutoModel, model_type, **settings)
    parts = [modules.Transformer(str(encoder), max_seq_length=128), modules.Pooling(32, pooling)]
    if pooling == "cls":
        parts += [modules.Dense(32, 16), modules.Normalize()]
    SentenceTransformer(modules=parts, device="cpu").save(str(folder), create_model_card=False)
    return folder


def xcomet(folder, edit=lambda state: state, **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model("deberta-v2", **SHAPE | MDEBERTA | settings)
    config.save_pretrained(folder)
    save_tokenizer(folder)
    state = randomise(AutoModel.from_config(config)).state_dict(prefix=ENCODER)
    state |= randomise(Heads(config.num_hidden_layers, 32, 24, 12)).state_dict()
    save_file(edit(dict(state)), folder / "model.safetensors")
    return folder


def lite2_base(folder, **settings):
    shape = MDEBERTA | {"num_labels": 3, "pooler_hidden_size": 32, "initializer_range": 0.1}
    save_network(folder, AutoModelForSequenceClassification, "deberta-v2", **shape | settings)
    save_tokenizer(folder)
    return folder
