import pytest

from detoxeval.config.files import check_config_text, read_config
from detoxeval.core.errors import ConfigError


@pytest.mark.parametrize("read", [read_config, check_config_text])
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
def test_a_fault_is_named_with_its_line(read, tmp_path, text, message):
    (tmp_path / "config.yaml").write_bytes(text)
    with pytest.raises(ConfigError, match=rf"config\.yaml.* {message}"):
        read(tmp_path / "config.yaml")


def test_a_byte_order_mark_and_merged_keys_are_no_fault(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_bytes("a: &a {x: 1}\nb: {<<: *a, x: 2}\n".encode("utf-8-sig"))
    check_config_text(path)
    assert read_config(path) == {"a": {"x": 1}, "b": {"x": 2}}
