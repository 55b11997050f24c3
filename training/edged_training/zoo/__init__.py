"""The networks. `edged_training.candidates` says how each is trained on someone's corpus."""
