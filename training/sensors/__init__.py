"""Bundles that belong to one sensor: an earphone, or whatever picks up the breath."""
