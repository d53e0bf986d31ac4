import yaml

from detoxeval.snakemake_adapter import resources
from detoxeval.workspace import layout


def test_the_conda_file_pins_what_the_constraints_do():
    folder = layout.WORKFLOW / "envs"
    packages = yaml.safe_load((folder / "main.yaml").read_text())["dependencies"][-1]["pip"]
    unpinned = set(packages) - set((folder / "constraints.txt").read_text().splitlines())
    # The tests run without it, since `four_bit` needs CUDA.
    assert [package.partition("==")[0] for package in unpinned] == ["bitsandbytes"]


def test_requests_grow_with_the_model_the_work_and_the_attempt():
    def asked(weights=500, tokens=10**6, attempt=1, gpu=True):
        size = (weights, tokens, attempt)
        return resources.memory_mb(*size), resources.runtime_minutes(*size, gpu=gpu)

    for more in (asked(weights=14_000), asked(tokens=10**7), asked(attempt=2)):
        assert more[0] > asked()[0] and more[1] > asked()[1]
    assert asked(gpu=False)[1] > asked()[1]
