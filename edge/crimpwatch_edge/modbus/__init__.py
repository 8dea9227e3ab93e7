"""A PLC's way into the agent: the registers, what they mean at this station, and the server."""
