"""Checks all that the daemon depends on, and names the fix for each fault."""
