"""Installs the systemd units. `files` is the repository's `systemd` folder, which a wheel holds a copy of."""
