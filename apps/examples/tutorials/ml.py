"""Clusters and classifies Fashion-MNIST; docs/tutorials/ml.md explains it."""

import sys

import matplotlib.image
import numpy as np
import plait
from sklearn.model_selection import GridSearchCV

data = sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist"
x = plait.read(f"{data}/train-images-idx3-ubyte.gz", rows=5000).reshape(-1, 784) / 255
y = plait.read_labels(f"{data}/train-labels-idx1-ubyte.gz")[:5000]

clusters = plait.ml.KMeans(n_clusters=32, random_state=0).fit(x)
print(f"inertia {clusters.inertia_:.0f} after {clusters.n_iter_} rounds")
rows = clusters.cluster_centers_.reshape(2, 16, 28, 28)
matplotlib.image.imsave("ml-centres.png", np.block([list(row) for row in rows]), cmap="gray")

search = GridSearchCV(plait.ml.SVC(), {"C": [0.5, 10]}, cv=3).fit(x, y)
print(search.best_params_, search.cv_results_["mean_test_score"])
search.best_estimator_.save("svm.h5")

x_test = plait.read(f"{data}/t10k-images-idx3-ubyte.gz") / 255
y_test = plait.read_labels(f"{data}/t10k-labels-idx1-ubyte.gz")
accuracy = plait.load("svm.h5").score(x_test, y_test)
print(f"test accuracy {accuracy:.3f}")

assert accuracy > 0.84
