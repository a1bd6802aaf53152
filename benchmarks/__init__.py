"""Measurements beside the yardsticks. They need the folder of cases, and no test runs them."""
