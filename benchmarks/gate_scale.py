"""What `detoxeval check` costs on a long log, apart from its model, and that it resumes.

The model is the tests' fake one. Usage: python -m benchmarks.gate_scale
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import cycle
from pathlib import Path

from benchmarks.running import SHARED, measure
from recipes.lite2.public import paradetox

TESTS = Path(__file__).parents[1] / "tests"
WITH_THE_FAKE = f"""
import sys
sys.path.append({str(TESTS)!r})
from support.fake_lite2 import FakeLite2
from detoxeval.cli.app import main
from detoxeval.models import resolved
resolved.load_model = FakeLite2
main()
"""
CHECK = (
    *(sys.executable, "-c", WITH_THE_FAKE, "check", "log.jsonl", "--config", "gate.yaml"),
    *("--by", "meta.day", "--output", "rows.parquet", "--max-violations", "100%"),
)


def write_log(size):
    """Distinct rows in nine languages, nested and with no language tags."""
    pairs = cycle(paradetox(SHARED / "data", held_out=True).select("source", "text").rows())
    with Path("log.jsonl").open("w") as file:
        for at, (source, output) in zip(range(size), pairs, strict=False):
            texts = {"request": {"text": f"{source} {at}"}, "response": {"text": f"{output} {at}"}}
            print(json.dumps({"id": at, "meta": {"day": at % 7}, **texts}), file=file)


def computed():
    """How many inputs the model has computed."""
    calls = map(json.loads, Path("calls.jsonl").read_text().splitlines())
    return sum(len(call.get("inputs", ())) for call in calls)


def kill_once_some_is_cached():
    with subprocess.Popen(CHECK) as process:
        while process.poll() is None and len(list(Path("cache").glob("*/*.parquet"))) < 2:
            time.sleep(0.05)
        process.kill()


def main():
    sys.path.append(str(TESTS))
    from support.fake_lite2 import write_config

    for size, is_killed in ((10_000, False), (100_000, False), (100_000, True)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_config(Path())
            write_log(size)
            if is_killed:
                kill_once_some_is_cached()
                Path("calls.jsonl").unlink()
            cost, when = measure(*CHECK), "after kill -9" if is_killed else "from nothing"
            print(f"{size:>7,} rows, {when:<14}{cost}, {computed():,} inputs", flush=True)


if __name__ == "__main__":
    main()
