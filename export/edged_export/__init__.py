"""Turns trained networks into model files, and verifies them."""
