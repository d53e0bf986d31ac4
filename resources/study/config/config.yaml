protocol: lite2
language: en
test_sets:
  dev:
    test_set: dev.src
    references: dev.ref
    submissions: out/{method}/{seed}/{checkpoint}.dev.txt
  test:
    test_set: test.src
    references: test.ref
    submissions:
      - out/{method}/{seed}/{checkpoint}.test.txt
      - out/{method}.test.txt
    choose_on: dev
rank_runs: mean
statistics: {baseline: delete}
metrics:
  bleu:
  kept: {function: "my_metrics:words_kept", depends: []}
