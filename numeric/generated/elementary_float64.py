# Generated from derivations/codegen/elementary.py by `backproof generate`. Do not edit.
"""exp, expm1, log and log1p for float64, over the whole range and without branches."""

INF = real(math.inf)
NAN = real(math.nan)
LN2_HIGH = real(0.693147180559663)  # short enough for its product with any exponent to be exact
LN2_LOW = real(2.8235290563031577e-13)
ROUNDER = real(1.5 * 2.0**52)  # adding it rounds to an integer, and leaves that in the low bits


@formula
def two_to(k):
    """2**k for an integer k in the range of normal numbers."""
    return shift_left(k + (ROUNDER + real(1023)), 52)


@formula
def split_exp(x):
    """(k, p) with exp(x) = 2**k * (1 + p). The clamps let NaN through."""
    x = select(x < real(-746), real(-746), x)
    x = select(x > real(710), real(710), x)
    k = multiply_add(x, real(1.4426950408889634), ROUNDER) - ROUNDER
    r = multiply_add(k, -LN2_LOW, multiply_add(k, -LN2_HIGH, x))
    # (exp(r) - 1 - r) / r**2 for |r| <= log(2) / 2
    square = r * r
    even = real(2.0914679376583935e-09)
    even = multiply_add(even, square, real(2.7557273661348637e-07))
    even = multiply_add(even, square, real(2.4801587325533363e-05))
    even = multiply_add(even, square, real(0.0013888888888883752))
    even = multiply_add(even, square, real(0.04166666666666667))
    even = multiply_add(even, square, real(0.5))
    odd = real(2.510520637395701e-08)
    odd = multiply_add(odd, square, real(2.7557255425746435e-06))
    odd = multiply_add(odd, square, real(0.00019841269874800493))
    odd = multiply_add(odd, square, real(0.008333333333326141))
    odd = multiply_add(odd, square, real(0.1666666666666667))
    series = multiply_add(odd, r, even)
    return k, multiply_add(square, series, r)


@formula
def exp(x):
    k, p = split_exp(x)
    # Scaling in two steps reaches the subnormal numbers and infinity.
    half = multiply_add(k, real(0.5), ROUNDER) - ROUNDER
    scale = two_to(half)
    return multiply_add(p, scale, scale) * two_to(k - half)


@formula
def expm1(x):
    k, p = split_exp(select(x < real(-38), real(-38), x))
    half_scale = two_to(k - real(1))  # 2**k itself can overflow where the result does not
    scaled = real(2) * multiply_add(p, half_scale, half_scale - real(0.5))
    return select(x == real(0), x, select(k == real(0), p, scaled))


@formula
def split_log(x):
    """(k, m) with x = 2**k * m and sqrt(1/2) < m <= sqrt(2), for a positive normal x."""
    k = bits_or(shift_right(x, 52), 0x4338000000000000) - (ROUNDER + real(1023))
    m = bits_or(bits_and(x, 0xfffffffffffff), 0x3ff0000000000000)
    above = m > real(1.4142135623730951)
    return select(above, k + real(1), k), select(above, m * real(0.5), m)


@formula
def join_log(k, f):
    """log(2**k * (1 + f)), by log(1 + f) = 2 atanh(s) with s = f / (2 + f)."""
    s = f / (real(2) + f)
    r = s * s
    # (2 atanh(s) - 2 s) / s**3 as a polynomial in r
    square = r * r
    even = real(0.14616449685043406)
    even = multiply_add(even, square, real(0.18182889125261723))
    even = multiply_add(even, square, real(0.28571428625975487))
    even = multiply_add(even, square, real(0.666666666666667))
    odd = real(0.15331721600556042)
    odd = multiply_add(odd, square, real(0.2222221113479508))
    odd = multiply_add(odd, square, real(0.39999999999899505))
    series = multiply_add(odd, r, even)
    half_square = real(0.5) * f * f
    small = multiply_add(s, multiply_add(r, series, half_square), k * LN2_LOW)
    return multiply_add(k, LN2_HIGH, f - (half_square - small))


@formula
def log(x):
    subnormal = x < real(2.0**-1022)
    k, m = split_log(select(subnormal, x * real(2.0**52), x))
    value = join_log(select(subnormal, k - real(52), k), m - real(1))
    special = select(x == real(0), -INF, select(x < real(0), NAN, x))
    return select((x > real(0)) & (x < INF), value, special)


@formula
def log1p(x):
    k, m = split_log(real(1) + x)
    # The rounded 1 + x gives only the exponent: f comes from x itself until the 1 stops mattering.
    scale = two_to(-k)
    f = select(k > real(52 + 2), m - real(1), multiply_add(x, scale, scale - real(1)))
    special = select(x == real(-1), -INF, select(x < real(-1), NAN, x))
    return select((x > real(-1)) & (x < INF) & (x != real(0)), join_log(k, f), special)
