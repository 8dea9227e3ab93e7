"""The report for an order, a job, a lot or a shift, across presses.

`scope` finds the crimps, `content` gathers what is known of them, and `output` writes it as a page to
print, as JSON, or as a list of each crimp.
"""
