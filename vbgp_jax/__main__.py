"""`python -m vbgp_jax`, the same as `vbgp`."""

from vbgp_jax.cli import main

if __name__ == "__main__":
    main()
