"""The hand-written algorithms. They know only Gymnasium's vector interface."""
