"""Two views to the pose between them. `pairs.py` puts the steps together."""
