#!/usr/bin/env bash
# Has gzip, zstd, GNU tar and Python's csv write tests/fixtures/rows.
# Usage: ./run with tests/readers/make_fixtures.sh
set -euo pipefail
folder=$(dirname "$(readlink -f "$0")")/../fixtures/rows
mkdir -p "$folder"
cd "$folder"

printf 'one two\nthree\n' >a.txt
printf '{"a": {"b": "four"}, "label": 1}\n' >b.jsonl
printf '>first protein\nMKV\nLA\n>second\nGG\n' >c.fasta
gzip -nc a.txt a.txt >twice.txt.gz
zstd -qc b.jsonl >b.jsonl.zst
tar --owner=0 --group=0 --numeric-owner --mtime=@0 -b 1 -cf shard.tar a.txt b.jsonl.zst
gzip -nc shard.tar >shard.tgz

python3 - <<'PYTHON'
import csv

rows = [["text", "label"], ['She said "no", twice', 0.5], ["two\nlines;\tthree", -2], ["plain", 1]]
for name, dialect in [("excel.csv", {}), ("excel.tsv", {"delimiter": "\t"}), ("all.csv", {"quoting": 1})]:
    with open(name, "w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
PYTHON
