"""What the trainer and the agent must compute alike."""
