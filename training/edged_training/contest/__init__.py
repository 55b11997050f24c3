"""A run: every candidate trained and scored, the leaderboard and report, and the winners calibrated."""
