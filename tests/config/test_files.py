import pytest

from detoxeval.config.files import read_config
from detoxeval.core.errors import ConfigError


@pytest.mark.parametrize("only_utf8", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            b"protocol: lite\ncache: a\nprotocol: pan2025\n",
            "lines 1 and 3: 'protocol' is given twice",
        ),
        (b"baselines:\n- a:\n    kind: x\n    kind: y\n", "lines 3 and 4: 'kind' is given twice"),
        ("protocol: lite\n# Größe\n".encode("cp1252"), "line 2: this is not UTF-8"),
        (b"models:\n\tlite: {}\n", "line 2: YAML allows no tab"),
        (b"a: b\nc: [d\n", "line 3: not valid YAML"),
        (b"", "must be lines of `key: value`"),
    ],
)
def test_a_fault_is_named_with_its_line(only_utf8, tmp_path, text, message):
    (tmp_path / "config.yaml").write_bytes(text)
    with pytest.raises(ConfigError, match=rf"config\.yaml.* {message}"):
        read_config(tmp_path / "config.yaml", only_utf8=only_utf8)


def test_a_byte_order_mark_and_merged_keys_are_no_fault(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_bytes("a: &a {x: 1}\nb: {<<: *a, x: 2}\n".encode("utf-8-sig"))
    assert read_config(path) == read_config(path, only_utf8=True) == {"a": {"x": 1}, "b": {"x": 2}}
