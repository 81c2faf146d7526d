"""A `Tree` and its schema as text, rules, SQL, DOT, plots, files and scikit-learn trees."""
