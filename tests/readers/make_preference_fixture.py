"""Has pyarrow write a preference in UltraFeedback's layout.

Usage: ./run peer tests/readers/make_preference_fixture.py
"""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

FILE = Path(__file__).parent.parent / "fixtures" / "arrow" / "preferences.parquet"

if __name__ == "__main__":
    chosen, rejected = (
        [{"content": "q", "role": "user"}, {"content": answer, "role": "assistant"}]
        for answer in "ab"
    )
    row = {"prompt": "q", "prompt_id": "1", "chosen": chosen, "rejected": rejected}
    parquet.write_table(pa.Table.from_pylist([row | {"messages": chosen, "margin": 2.5}]), FILE)
