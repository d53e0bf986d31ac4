"""Language models whose layers keep a state beside, or in place of, keys and values."""

import numpy as np
import pytest
import torch
from support import tiny_models
from support.tiny_models import DEVICES
from transformers import AutoModelForCausalLM

from detoxeval.models.kinds import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU, load_model

LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 16,
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 8}
FAMILIES = {
    "llama": {},
    "qwen3_5_text": LINEAR,
    "qwen3_next": LINEAR | {"mlp_only_layers": [0, 1]},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "granitemoehybrid": MAMBA | {"layer_types": ["mamba", "attention"], "num_local_experts": 0},
    "falcon_h1": MAMBA | {"mamba_d_ssm": 64},
    "mamba": {},
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_gets_the_chances_of_each_prompt_alone(tmp_path, monkeypatch, family, device):
    monkeypatch.setattr("detoxeval.judge.local._LEAST_CHANCE", 0)  # The weights are random.
    shape = FAMILIES[family] | {"num_key_value_heads": 2}
    tiny_models.save_network(tmp_path, AutoModelForCausalLM, family, **shape)
    asking = {"template": "do they agree {text1} {text2}", "answers": ["yes", "no"], "chat": False}
    arithmetic = JUDGE_ON_A_CPU if device == "cpu" else JUDGE_ON_A_GPU
    model = load_model(
        "judge", {"weights": tmp_path}, device, **asking, four_bit=False, arithmetic=arithmetic
    )
    tokens = model.tokenize([("a", "b"), ("you fool", "you"), ("the end", "so very wrong")])
    firsts = [tiny_models.VOCABULARY.index(letter) for letter in "yn"]
    with torch.no_grad():
        prompts = (torch.tensor([ids.tolist()], device=device) for (ids,) in tokens)
        alone = torch.cat([model.network(ids).logits[:, -1, firsts] for ids in prompts])
    np.testing.assert_allclose(model.compute(tokens)[:, :2], alone.softmax(1).cpu(), atol=1e-3)
    assert (model._memory is not None) == (family == "llama")
