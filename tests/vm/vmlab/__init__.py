"""Guests with kernels of their own, joined to the namespace lab."""
