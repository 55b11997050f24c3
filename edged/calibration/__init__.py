"""What turns a model's cosines into decisions, and how it is fitted."""
