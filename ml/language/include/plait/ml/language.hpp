#pragma once

/// The whole language; docs/ml-language.md describes it.
#include <plait/ml/algebra.hpp>
#include <plait/ml/best_effort.hpp>
#include <plait/ml/building.hpp>
#include <plait/ml/data_sets.hpp>
#include <plait/ml/deferred.hpp>
#include <plait/ml/dense.hpp>
#include <plait/ml/factorisations.hpp>
#include <plait/ml/fused.hpp>
#include <plait/ml/gradient.hpp>
#include <plait/ml/graph.hpp>
#include <plait/ml/image.hpp>
#include <plait/ml/moments.hpp>
#include <plait/ml/nearest.hpp>
#include <plait/ml/relaxed.hpp>
#include <plait/ml/sorting.hpp>
#include <plait/ml/sparse_matrix.hpp>
#include <plait/ml/sum.hpp>
#include <plait/ml/until_converged.hpp>
