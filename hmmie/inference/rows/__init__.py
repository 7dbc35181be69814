"""Selection of the cells of a group that has at most one row on a line, as a table or a list does.

The tagger scores each span independently. Here a conditional logit chooses at most one candidate for each field of a
line, and a logistic regression decides whether the line is a row, from its cells, its neighbours and the sum of the
amounts.
"""
