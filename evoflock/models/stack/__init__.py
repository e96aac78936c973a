"""Many networks trained as one stack of tensors.

A stack holds `copies` members of each architecture, one for each fold, so member = entry * copies + fold.
Inputs have shape (members, rows, ...). Everything after them has shape (members, features, rows).
"""
