"""The report for an order, a job, a lot, a part, a press, a tool or a shift, across presses.

`content` gathers what is known of the crimps, and `output` writes it as a page to print, as JSON, or as a
list of each crimp.
"""

CHOICES = ("order", "job", "lot", "part", "since", "until", "time_zone")
"""The fields of a typed filter that a report takes, besides presses, a tool and a shift."""
