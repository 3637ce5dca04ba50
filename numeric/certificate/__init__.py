"""A bound on the true error of a network that was chosen after seeing the data."""

from numeric.certificate.bound import certify
from numeric.certificate.margins import error_rate
from numeric.certificate.record import Certificate, Terms

__all__ = ["Certificate", "Terms", "certify", "error_rate"]
