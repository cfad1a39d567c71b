import base64
import os

import typer

from gateway.cli.options import Command, DataDir, opened_store, record_admin_action
from gateway.cli.output import BAD_USAGE, fail, say

secret = typer.Typer(name="secret", help="The gateway's secret key.", no_args_is_help=True)


@secret.command(cls=Command)
def rotate(data_dir: DataDir = None) -> None:
    """Encrypt the stored credentials with a new key. Nobody has to connect again."""
    from gateway.store import Vault, default_data_dir
    from gateway.store.secret_key import PREVIOUS_VARIABLE, VARIABLE, replace_key_file, secret_keys

    folder, from_environment = data_dir or default_data_dir(), VARIABLE in os.environ
    if from_environment and not os.environ.get(PREVIOUS_VARIABLE):
        fail(
            f"The key comes from the environment. Move it to {PREVIOUS_VARIABLE}, put a new one in "
            f"{VARIABLE}, restart the gateways with both, and run this again.",
            BAD_USAGE,
        )
    with opened_store(data_dir) as store:
        vault = Vault(store.database, lambda: secret_keys(folder, os.environ))
        count, unreadable = vault.reencrypt()  # before rotating, which discards the previous key
        if count and unreadable == count:
            fail("No stored credential opens with this key, so nothing was changed. Use the gateway's key.")
        if not from_environment:
            replace_key_file(folder)
            count, unreadable = vault.reencrypt()
        record_admin_action(store, "secret rotate", detail=f"values: {count}, unreadable: {unreadable}")
    say(f"Stored values under the new key: {count - unreadable}.")
    if unreadable:
        say(f"Left as they were, because no key opens them: {unreadable}.")
    if from_environment:
        say(f"Remove {PREVIOUS_VARIABLE} now.")
    else:
        say("Running gateways use it for credentials at once, and for signing after a restart.")


@secret.command(cls=Command)
def webhook(data_dir: DataDir = None) -> None:
    """Print the secret that signs alerts and hooks, unless they have a "secret" of their own."""
    from gateway.config.webhooks import SECRET_PREFIX
    from gateway.infra.web.webhooks import KEY_PURPOSE
    from gateway.store import StoreError, default_data_dir, derive_key, secret_keys

    try:
        key = derive_key(secret_keys(data_dir or default_data_dir(), os.environ)[0], KEY_PURPOSE)
    except StoreError as error:
        fail(error)
    typer.echo(SECRET_PREFIX + base64.b64encode(key).decode())
