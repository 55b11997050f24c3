"""The ways to get from a lesson to a model that names its speakers."""
