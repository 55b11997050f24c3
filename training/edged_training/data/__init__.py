"""From someone's recordings to what the learners read: listed, decoded, split, augmented and cached."""
