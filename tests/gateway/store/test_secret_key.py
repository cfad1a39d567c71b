import os

import pytest

from gateway.store import StoreError, derive_key, files, load_secret_key
from tests.gateway.store.racing import race


def test_each_installation_generates_its_own_key_once(tmp_path):
    key = load_secret_key(tmp_path / "one", None)

    assert len(key) == 64
    assert load_secret_key(tmp_path / "one", None) == key
    assert load_secret_key(tmp_path / "two", None) != key


@pytest.mark.skipif(os.name != "posix", reason="Windows has no file modes")
def test_the_key_file_is_owner_only_even_after_a_careless_restore(data_dir):
    file = data_dir / "secret.key"
    load_secret_key(data_dir, None)
    assert file.stat().st_mode & 0o777 == 0o600

    file.chmod(0o644)
    load_secret_key(data_dir, None)
    assert file.stat().st_mode & 0o777 == 0o600


def test_processes_that_start_at_once_agree_on_the_key(data_dir):
    keys = race("print(load_secret_key(Path(sys.argv[1]), None).decode())", data_dir)

    assert set(keys) == {(data_dir / "secret.key").read_text().strip()}


def test_a_key_is_read_while_another_process_opens_the_database(data_dir, monkeypatch):
    key = load_secret_key(data_dir, None)
    monkeypatch.setattr(files, "LOCK_TIMEOUT_SECONDS", 0)

    with files.startup_lock(data_dir):
        assert load_secret_key(data_dir, None) == key


def test_a_first_start_that_was_cut_short_does_not_block_the_next(data_dir):
    data_dir.mkdir()
    (data_dir / "secret.key.partial").write_text("0123")

    assert len(load_secret_key(data_dir, None)) == 64


def test_the_environment_wins_and_nothing_is_written(data_dir):
    assert load_secret_key(data_dir, "k" * 32) == b"k" * 32
    assert not data_dir.exists()


def test_the_key_file_can_move_to_the_environment(data_dir, tmp_path):
    key = load_secret_key(data_dir, None)

    assert load_secret_key(tmp_path, (data_dir / "secret.key").read_text()) == key


@pytest.mark.parametrize("key", ["", "k" * 31, " " * 40])
def test_a_short_key_is_refused(data_dir, key):
    with pytest.raises(StoreError, match="at least 32 characters") as caught:
        load_secret_key(data_dir, key)

    assert "kk" not in str(caught.value)


@pytest.mark.parametrize("content", [b"", b"ab" * 20, b"\0" * 65, b"\xff" * 64])
def test_a_damaged_key_is_never_replaced(data_dir, content):
    data_dir.mkdir()
    (data_dir / "secret.key").write_bytes(content)

    with pytest.raises(StoreError, match="empty or damaged"):
        load_secret_key(data_dir, None)

    assert (data_dir / "secret.key").read_bytes() == content


def test_a_link_to_a_missing_key_is_never_replaced(data_dir):
    data_dir.mkdir()
    (data_dir / "secret.key").symlink_to(data_dir / "unmounted")

    with pytest.raises(StoreError, match=r"secret\.key"):
        load_secret_key(data_dir, None)


def test_derived_keys_differ_by_secret_and_purpose():
    assert len({derive_key(secret, purpose) for secret in (b"a", b"b") for purpose in ("x", "y")}) == 4


def test_derivation_is_the_same_in_every_release():
    # printf toolbooth:sessions | openssl dgst -sha256 -hmac secret
    expected = "f4268f9b309c3c46d16b7535629cf44fba9f49de42bd15ccf3c0fb90e2298618"

    assert derive_key(b"secret", "sessions").hex() == expected
