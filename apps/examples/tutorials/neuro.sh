#!/usr/bin/env bash
# Usage: neuro.sh [FASHION_MNIST_FOLDER]. It needs plait on the PATH, and writes here.
# Learns a dictionary of Fashion-MNIST and inpaints with it; docs/tutorials/neuro.md explains it.
set -euo pipefail

data=${1:-/usr/share/datasets/fashion-mnist}
train=$data/train-images-idx3-ubyte.gz
plait data convert --data "$data/t10k-images-idx3-ubyte.gz" --rows 16 --output test.npy

plait neuro learn --data "$train" --rows 1600 --local-mean 0 --scale 1 \
  --atoms 64 --patch 8 --stride 4 --lambda 30 --updates 100 --batch 16 --steps 100 \
  --output model.h5 --atom-sheet neuro-atoms.png

plait neuro encode --model model.h5 --data test.npy --reference test.npy \
  --output codes.npy --reconstruction neuro-coded.png

awk 'BEGIN { for (y = 0; y < 28; y++) for (x = 0; x < 28; x++)
  printf "%d%s", ((x + y) % 5 >= 2), (x < 27 ? "," : "\n") }' >mask.csv
plait neuro encode --model model.h5 --data test.npy --mask mask.csv --lambda 10 \
  --reference test.npy --reconstruction neuro-mended.png | tee report.txt

awk '$1 == "psnr" && $2 > 20 { good = 1 } END { exit !good }' report.txt
