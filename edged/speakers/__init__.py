"""Enrolled speakers: their recordings, their voiceprints, and the RBF layer that matches against them."""
