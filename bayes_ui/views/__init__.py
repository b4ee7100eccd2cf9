"""Views turn results of bayes_core into captioned figures for the pages, the lessons and the report.

Arguments named `batch` may hold several scenarios, one for each frame of a dragged control. Arguments
named `reference` hold the state before the drag, and fix the axes and the ordering. `indices` selects
the coefficients, terms or cases to draw; where it is optional, the default is the first few.
"""
