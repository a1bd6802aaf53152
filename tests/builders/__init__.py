"""Inputs that the tests make up, and ways to run the product on them."""
