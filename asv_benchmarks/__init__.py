"""The asv suite and the comparison with other tree learners. See docs/asv.md."""
