#!/usr/bin/env bash
# Usage: ml.sh [FASHION_MNIST_FOLDER]. It needs plait on the PATH, and writes here.
# Clusters and classifies Fashion-MNIST; docs/tutorials/ml.md explains it.
set -euo pipefail

data=${1:-/usr/share/datasets/fashion-mnist}
train=(--data "$data/train-images-idx3-ubyte.gz" --labels "$data/train-labels-idx1-ubyte.gz")
test=(--data "$data/t10k-images-idx3-ubyte.gz" --labels "$data/t10k-labels-idx1-ubyte.gz")
plait data describe "${test[@]}"
plait data convert --data "$data/t10k-images-idx3-ubyte.gz" --rows 64 --output ml-images.png

plait ml fit kmeans --data "$data/train-images-idx3-ubyte.gz" --rows 5000 --clusters 32 \
  --output clusters.h5

plait data convert --data clusters.h5:/centres --shape 28,28 --output ml-centres.png

plait ml cross-validate svm "${train[@]}" --rows 5000 --divide-by 255 --C 0.5,10 --folds 3 \
  --output svm.h5

plait ml predict --model svm.h5 "${test[@]}" --output predicted.csv | tee report.txt

awk '$1 == "accuracy" && $2 > 0.84 { good = 1 } END { exit !good }' report.txt
