"""Runs a command, and ends its output with a line of its peak resident size in KiB.

Linux starts a process's peak at its parent's size, so the parent must be as small as this one.
"""

import resource
import subprocess
import sys

status = subprocess.call(sys.argv[1:])
print(f"\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}", end="")
sys.exit(status)
