"""Publishing the journal's backlog and the status over MQTT, and taking commands from it."""
