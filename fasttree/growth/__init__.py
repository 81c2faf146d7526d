"""Codes and targets become a `Tree`: the builder, its searches and its criteria."""
