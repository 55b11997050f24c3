"""The recipe for the bundled gate and stream model."""
