"""The `vbgp` command. Each subcommand imports what it needs when it runs, so help is instant."""

from vbgp_jax.cli._app import main

__all__ = ["main"]
