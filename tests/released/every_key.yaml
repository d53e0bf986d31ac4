protocol: pan2025
test_set: test.tsv
submissions: submissions
references: [a.txt, b.txt]
exclude: bad
earlier_sources: was
subsets: [length]
annotation: {leave_out: [bob], scale: {toxicity: [5, 1], content: [1, 5], fluency: [1, 3]}}
metrics:
  bleu: {against: source}
  chrf:
  bertscore:
  perplexity:
  entailment:
  length: {function: "mine:length", higher_is_better: false, worst: 9}
cache: elsewhere
language: en
columns: {toxic_sentence: a, neutral_sentence: b, reference: c, output: d, lang: e, id: f}
min_coverage: 0.5
limits: {file_mb: 1, unpacked_mb: 2, files: 3, rows: 4, columns: 6, text_characters: 5}
language_groups: {Seen: [en, de]}
teams: teams.csv
rank_runs: declared
statistics: {seed: 1, resamples: 100, trials: 100, alpha: 0.1, correction: holm, consensus_seconds: 1, baseline: a}
human_labels: labels.tsv
outside_scores: {theirs: theirs.tsv}
strict: true
shards: 2
cluster: {partition: a, account: b, gpu: 1, gres: "gpu:1"}
precision: fast
device: cuda:1
models:
  toxicity: &toxicity {kind: classifier, name: a, revision: b, tokenizer: c, neutral_label: 1}
  similarity: &similarity {kind: embedder, name: a, revision: b}
  fluency: &fluency {kind: xcomet-lite, name: a, revision: b, encoder: c}
  bertscore: {name: a, layer: 17}
  perplexity: {name: a}
  entailment: {name: a}
  russe2022: {similarity: {kind: pooler, name: a}, fluency: *toxicity}
  paradetox2024: {similarity: {kind: pair-classifier, name: a}}
  lite2: {kind: lite2, name: a, revision: b}
  pan2025: {toxicity: *toxicity, similarity: *similarity, fluency: {kind: comet, name: a}}
  pan2025-paper: {toxicity: *toxicity, similarity: *similarity, fluency: *fluency}
  pan2024: {toxicity: *toxicity, similarity: *similarity, fluency: *fluency}
judge_rows: all
judge_seed: 1
judges:
  local:
    name: a
    revision: b
    content: &question {name: a, adapter: b, template: c}
    toxicity: *question
    fluency: *question
    ask_fluency: true
    both_orders: true
    text_characters: 10
    chat: false
    four_bit: true
    soft: true
    check_base: false
  served: &served
    name: a
    base_url: https://example.invalid/v1
    key_variable: KEY
    request: {temperature: 0.5}
    concurrency: 1
    retries: 0
    timeout: 1
baselines:
  duplicate:
  delete: {lexicon: words.txt, languages: [en]}
  backtranslation: {translator: a, detoxifier: b, hinglish: c, codes: {en: eng_Latn}, generation: {num_beams: 2}}
  mt0: {name: a, revision: b, prefixes: {en: c}}
  seq2seq: {prefix: a}
  llm: {template: a, examples: b, shots: 1, four_bit: true}
  served: {<<: *served, kind: llm}
  mine: {kind: command, command: [python, a.py], format: jsonl, depends: [a.py]}
metamorphic:
  alpha: 0.5
  beta: 0.5
  models:
    toxicity: {kind: classifier, name: a, revision: b, tokenizer: c, label: toxic, multi_label: true}
    similarity: {kind: embedder, name: a, revision: b}
    fluency: {kind: classifier, name: a, revision: b, tokenizer: c, label: 1, multi_label: false}
  compare:
    one: {toxicity: {name: a, neutral_label: 0}, similarity: bleu, fluency: lite2}
    two: {similarity: meteor}
training:
  judge:
    {kind: judge, data: a, base: b, revision: c, languages: [en], rows: 9, held_out: 0.5, balance: false,
     epochs: 1, batch_size: 1, learning_rate: 0.1, weight_decay: 0, seed: 1, question: content,
     template: d, chat: false, four_bit: false, rank: 1, alpha: 1, dropout: 0}
  classifier: {kind: classifier, data: a, text_column: b, label_column: c, header: [b, c]}
---
protocols: [pan2025, pan2025-paper, pan2024, lite2, russe2022, paradetox2024]
rank_runs: mean
baselines: [duplicate, {delete: {lexicon: words.txt}}]
test_sets:
  2025:
    test_set: a
    submissions: b
    language: en
    columns: {output: c}
    human_labels: d
    outside_scores: {theirs: e}
    annotation: {scale: [1, 5]}
    references: f
    exclude: g
    earlier_sources: [h]
    subsets: i
  dev: {test_set: a, submissions: "out/{method}/{seed}/{checkpoint}.dev.{lang}.txt"}
  test: {test_set: a, submissions: ["out/{method}/{seed}/{checkpoint}.txt", b], choose_on: dev}
