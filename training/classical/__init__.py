"""What the studies that train no network are built from."""
