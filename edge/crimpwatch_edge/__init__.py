"""The agent beside the press."""
