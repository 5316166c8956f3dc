#!/usr/bin/env bash
# Usage: circuits.sh [FASHION_MNIST_FOLDER]. It needs plait on the PATH, and writes here.
# Learns a density of Fashion-MNIST and queries it; docs/tutorials/circuits.md explains it.
set -euo pipefail

data=${1:-/usr/share/datasets/fashion-mnist}
train=$data/train-images-idx3-ubyte.gz
test=$data/t10k-images-idx3-ubyte.gz

plait circuit new --shape 1,28,28 --region-graph quad-graph --units 16 \
  --input-init bumps --init-scale 2 --output new.h5

plait circuit train --model new.h5 --data "$train" --rows 10000 --optimizer em --epochs 1 \
  --learning-rate 0.9 --final-learning-rate 0.1 --output model.h5

plait circuit eval --model model.h5 --data "$test" --rows 1000 | tee report.txt

plait circuit sample --model model.h5 --count 32 --output circuits-samples.png

plait circuit expectation --model model.h5 --data "$test" --rows 16 --hide 392-783 \
  --output circuits-means.png
plait circuit sample --model model.h5 --data "$test" --rows 16 --hide 392-783 \
  --output circuits-draws.png

awk '$1 == "bits_per_dimension" && $2 < 3.8 { good = 1 } END { exit !good }' report.txt
