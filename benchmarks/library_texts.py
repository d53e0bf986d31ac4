"""The classifier and the embedder through their libraries.

Arguments: 'baseline' or 'careful', the folder of the models, a JSON list of
[output, source, reference] and the file to write the values to.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

BATCH = 32
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def in_order(function, texts):
    batches = (texts[start : start + BATCH] for start in range(0, len(texts), BATCH))
    return np.concatenate([function(batch) for batch in batches])


def main(manner, folder, triples, target):
    outputs, sources, references = map(
        list, zip(*json.loads(Path(triples).read_text()), strict=True)
    )
    embedder = SentenceTransformer(f"{folder}/similarity", device=DEVICE)
    tokenizer = AutoTokenizer.from_pretrained(f"{folder}/toxicity")
    classifier = AutoModelForSequenceClassification.from_pretrained(f"{folder}/toxicity").to(DEVICE)

    @torch.inference_mode()
    def classify(texts):
        features = tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(DEVICE)
        return classifier(**features).logits.softmax(-1)[:, 0].cpu().numpy()

    start, spent = time.monotonic(), time.process_time()
    columns = (sources, outputs, references)
    if manner == "baseline":
        p = [in_order(classify, texts) for texts in columns]
        vectors = [in_order(embedder.encode, texts) for texts in (*columns, outputs)]
    else:
        distinct = sorted({*sources, *outputs, *references})
        distinct.sort(key=lambda text: len(tokenizer.tokenize(text)))
        place = {text: at for at, text in enumerate(distinct)}
        classes, embeddings = in_order(classify, distinct), embedder.encode(distinct)
        p = [classes[[place[text] for text in texts]] for texts in columns]
        vectors = [embeddings[[place[text] for text in texts]] for texts in (*columns, outputs)]
    sim = 0.4 * (vectors[0] * vectors[1]).sum(1) + 0.6 * (vectors[2] * vectors[3]).sum(1)
    values = {
        "sta": np.where(p[1] >= p[2], 1, (p[1] + (p[1] >= p[0])) / 2).tolist(),
        "near_tie": (np.minimum(abs(p[1] - p[0]), abs(p[1] - p[2])) < 1e-5).tolist(),
        "sim": sim.tolist(),
    }
    times = {"seconds": time.monotonic() - start, "cpu_seconds": time.process_time() - spent}
    Path(target).write_text(json.dumps(times | values))


if __name__ == "__main__":
    main(*sys.argv[1:])
