"""The operator's screen: a page, and the server that feeds it from inside the agent."""
