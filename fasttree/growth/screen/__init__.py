"""Screening: a bound on the gain of each of a node's features, eight features at a time.

The search then gathers only the features that can win, which is usually one, and sorts only the
*window* of codes in which its best cut can lie. A screen spares work and decides nothing: without
it the tree would be the same, up to ties that rounding settles.

    findings.py  what a screen tells the search, and its working space
    plan.py      the way in: cuts the features into groups, and chooses a method for each
    groups.py    loads a group, a vector for each row
    pairs.py     bounds a few rows, by comparing each with each
    tallies.py   adds more rows into bins
    bounds.py    bounds those bins, and finds the window
    draws.py     bounds the random splitter's one cut
"""
