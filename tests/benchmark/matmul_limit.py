"""Prints the FLOP/s of a 2048 × 768 × 3072 fp32 product in PyTorch: the median of 31."""

import statistics
import timeit

import torch

ROWS, DEPTH, COLUMNS = 2048, 768, 3072

a, b = torch.randn(ROWS, DEPTH), torch.randn(DEPTH, COLUMNS)
out = a @ b
seconds = timeit.repeat(lambda: torch.mm(a, b, out=out), number=1, repeat=31)
print(2 * ROWS * DEPTH * COLUMNS / statistics.median(seconds))
