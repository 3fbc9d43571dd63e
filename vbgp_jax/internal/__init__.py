"""Small pieces that every layer may use. None of it is public."""
