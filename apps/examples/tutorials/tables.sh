#!/usr/bin/env bash
# Usage: tables.sh. It needs plait on the PATH, and writes here.
# From a messy table to imputed, scored and sampled rows; docs/tutorials/tables.md explains it.
set -euo pipefail

# Made-up rides. A tenth of the fares are missing, and that of ride 300 lost its decimal comma.
awk 'function draw() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
  function euros(x) { x = sprintf("%.2f", x); sub(/\./, ",", x); return x }
  BEGIN {
    seed = 42
    print "Rides of 2024\n\nride;day;zip;km;fare;toll;card"
    for (i = 1; i <= 600; ++i) {
      km = 0.5 - 2 * log(draw() * draw())
      fare = i == 300 ? 1840 : 4 + 2 * km + draw()
      printf "#%d;%02d.%02d.2024;%s;%s;%s;%s;%s\n", i, 1 + 28 * draw(), 1 + 12 * draw(),
        (km > 8 ? "01109" : draw() < 0.5 ? "01067" : "01097"), euros(km),
        (i % 10 == 2 ? "NA" : euros(fare)), euros(km > 8 ? 3.5 : 0), (draw() < 0.7 ? "true" : "false")
    }
  }' >rides.csv

plait circuit fit --data rides.csv --output rides.h5 --quiet

plait circuit expectation --model rides.h5 --data rides.csv --output filled.csv

plait circuit eval --model rides.h5 --data rides.csv --output scores.csv
cat -n scores.csv | sort -g -k 2 | sed -n 1,3p | tee oddest.txt

plait circuit sample --model rides.h5 --count 100 --output invented.csv

[[ $(awk 'NR == 1 { print $1 }' oddest.txt) == 300 ]]
# The 60 filled fares are within half a euro of their true means, as a root mean square.
tr , . <filled.csv |
  awk -F ';' '$1 ~ /2$/ { squares += ($5 - 4.5 - 2 * $4) ^ 2 } END { exit squares / 60 > 0.25 }'
