"""Has pyarrow write chats whose messages are of Parquet's JSON type.

Usage: ./run peer tests/readers/make_chat_fixture.py
"""

import json
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

FILE = Path(__file__).parent.parent / "fixtures" / "arrow" / "json_chats.parquet"

if __name__ == "__main__":
    call = {"function": {"name": "f", "arguments": {"x": None}}}
    turns = [{"role": "user", "content": "1"}, {"role": "assistant", "tool_calls": [call]}]
    texts = pa.array([json.dumps(turn) for turn in turns * 2], pa.json_())
    table = pa.table({"turns": pa.ListArray.from_arrays([0, 2, 4], texts), "label": [True, False]})
    # Without Arrow's own schema, as other programs write.
    parquet.write_table(table, FILE, store_schema=False)
