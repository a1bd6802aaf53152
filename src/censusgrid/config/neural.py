"""Settings of `neural` and `neural_staged`."""

from pydantic import Field

from censusgrid.config.fields import Section


class Neural(Section):
    """Settings of `neural`."""

    neurons: int = Field(default=30, ge=1, le=1000)
    """The size of a network's hidden layer."""
    sample: int = Field(default=20_000, ge=1000, le=1_000_000)
    """About the most cells that a network learns from."""


class NeuralStaged(Neural):
    """Settings of `neural_staged`."""

    rounds: int = Field(default=2, ge=1, le=20)
    """How often the estimate is fed back as an input."""
