"""A finished tree and all that can be done with it. Nothing here knows how a tree was grown."""
