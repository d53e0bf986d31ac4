# The bundled example. README.md in this folder describes every key.
protocol: lite2
test_set: resources/test.tsv
submissions: resources/submissions
