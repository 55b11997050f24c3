"""The bridge from a daemon's events to an MQTT broker, and so to Home Assistant."""
