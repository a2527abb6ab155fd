"""The pieces from which sums are written out."""

from collections.abc import Sequence

from nearkin._render.document import Math
from nearkin._render.wording import number

# A fraction with more terms than this would not fit across a printed page.
_TERMS_IN_A_FRACTION = 8


def symbol(text: str) -> Math:
    return Math(text, text)


def word(text: str) -> Math:
    return Math(text, rf"\mathrm{{{text}}}")


def value(amount: float, digits: int = 6) -> Math:
    text = number(amount, digits)
    mantissa, _, exponent = text.replace(",", "{,}").partition("e")
    return Math(text, mantissa + (rf"\cdot 10^{{{int(exponent)}}}" if exponent else ""))


def operand(amount: float, digits: int = 6) -> Math:
    """A number that may follow an operator."""
    return bracketed(value(amount, digits)) if amount < 0 else value(amount, digits)


def bracketed(inner: Math) -> Math:
    return symbol("(") + inner + symbol(")")


def chain(operator: str, terms: Sequence[Math]) -> Math:
    between = f" {operator} "
    return Math(between.join(t.text for t in terms), between.join(t.latex for t in terms))


def equal(*sides: Math) -> Math:
    """The sides joined by equals signs, without a step that repeats the one before."""
    return chain("=", [side for at, side in enumerate(sides) if not at or side != sides[at - 1]])


def times(left: Math, right: Math) -> Math:
    return left + Math(" x ", r" \times ") + right


def power(base: Math, exponent: float = 2.0) -> Math:
    return base + Math(f"^{exponent:g}", f"^{{{exponent:g}}}")


def root(inner: Math, degree: float = 2.0) -> Math:
    if degree == 2.0:
        return Math(f"sqrt({inner.text})", rf"\sqrt{{{inner.latex}}}")
    return bracketed(inner) + Math(f"^(1/{degree:g})", f"^{{1/{degree:g}}}")


def absolute(inner: Math) -> Math:
    return Math(f"|{inner.text}|", f"|{inner.latex}|")


def over(terms: Sequence[Math], divisor: Math) -> Math:
    """The sum of the terms, divided."""
    above = chain("+", terms)
    flat = chain("/", [bracketed(above) if len(terms) > 1 else above, divisor])
    if len(terms) > _TERMS_IN_A_FRACTION:
        return flat
    return Math(flat.text, rf"\frac{{{above.latex}}}{{{divisor.latex}}}")
