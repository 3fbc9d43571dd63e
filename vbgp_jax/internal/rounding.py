"""Rounding that never turns "seldom" into "never", or "nearly always" into "always"."""

_SMALLEST, _ARITHMETIC_ERROR = 1e-5, 1e-12


def rounded(value: float, digits: int, kind: str) -> str:
    """As the format `kind`, "f" or "%". A share gets more digits if it would seem to be 0 or 1."""
    gap, extra = min(value, 1 - value), 2 * (kind == "%")
    if _ARITHMETIC_ERROR < gap < _SMALLEST:
        sign, limit = ("<", _SMALLEST) if value < 0.5 else (">", 1 - _SMALLEST)
        return f"{sign}{limit:.{5 - extra}{kind}}"
    while _ARITHMETIC_ERROR < gap <= 0.5001 * 10.0 ** -(digits + extra):
        digits += 1
    return f"{value:z.{digits}{kind}}"


def rounded_down(time: float) -> float:
    """To two significant digits."""
    digits, power = f"{time:.12e}".split("e")
    return float(f"{digits[:3]}e{power}")
