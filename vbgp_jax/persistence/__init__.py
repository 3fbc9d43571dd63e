"""Model files, which hold no pickles and open in every later release."""

from vbgp_jax.persistence._files import load_model, save_model

__all__ = ["load_model", "save_model"]
