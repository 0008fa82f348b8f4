"""Worlds compiled to arrays; saving, loading and caching them."""

from topojax.bank.bank import Bank, load_bank
from topojax.bank.build import build_bank

__all__ = ["Bank", "build_bank", "load_bank"]
