"""Onceward as a Home Assistant app: its start under the Supervisor, and sign-in through ingress."""
