"""The reference Cloud, which a gateway is tested against.

It behaves as AetherCloud was seen to, silences and limits included.
"""
