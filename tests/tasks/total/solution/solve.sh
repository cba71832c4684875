#!/bin/bash
awk '{ total += $1 } END { printf "{\"count\": %d, \"total\": %d}\n", NR, total }' /app/numbers.txt > /app/summary.json
