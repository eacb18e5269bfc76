"""Markdown tables of measurements."""

import statistics


def spread(values, form=",.0f"):
    """The median and the range."""
    return f"{statistics.median(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heads(heads):
    print_row(heads)
    print("|---" * len(heads) + "|")
