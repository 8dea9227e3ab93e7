"""What the trainer and the agent must compute alike."""

__version__ = "0.3.0"
"""The build reads it here. Asking importlib.metadata instead would cost the agent over 1 MB."""
