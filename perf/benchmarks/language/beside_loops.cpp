#include <plait/ml/deferred.hpp>
#include <plait/ml/sorting.hpp>

#include <hwy/contrib/sort/vqsort.h>

#include <numeric>

#include "compare.hpp"

// Sorting beside Highway and the standard library, grouping beside plain loops, and deferred
// statements beside the one expression that they make.
namespace plait::ml {
namespace {

/// Both sides return a number that depends on their whole result.
template <class Make>
void compare_results(const std::string& name, const Make& make) {
  compare(name, [make] {
    const auto result = std::make_shared<double>();
    const auto sides = make();
    return Sides{[=] { *result = sides.first(); }, [=] { *result = sides.second(); },
                 [=] { return *result; }, 1e-5};
  });
}

template <class T, class Ours, class Theirs>
void add_on_vectors(const char* name, const Ours& ours, const Theirs& theirs, Index longest) {
  for (const Index count : {drawn_size(1e4, 5e4, 1), drawn_size(1e5, 5e5, 2), longest}) {
    compare_results(text(name, "/", precision_name<T>, " ", count), [=] {
      const Vector<T> v = random_normal<T>(Exec(), {1}, count);
      return std::pair([=] { return ours(v); },
                       [=] { return theirs(std::span<const T>(v.data(), count)); });
    });
  }
}

template <class T>
void add_sorting() {
  using Values = std::span<const T>;
  add_on_vectors<T>(
      "sort", [](const Vector<T>& v) { return sort(v)(v.size() / 3); },
      [](Values v) {
        std::vector<T> copy(v.begin(), v.end());
        hwy::Sorter()(copy.data(), copy.size(), hwy::SortAscending());
        return copy[v.size() / 3];
      },
      5'000'000);
  add_on_vectors<T>(
      "argsort", [](const Vector<T>& v) { return argsort(v)(v.size() / 3); },
      [](Values v) {
        std::vector<std::pair<T, Index>> pairs(v.size());
        for (Index i = 0; i < std::ssize(v); ++i) pairs[i] = {v[i], i};
        std::sort(pairs.begin(), pairs.end());
        return pairs[v.size() / 3].second;
      },
      1'000'000);
  add_on_vectors<T>(
      "top_k", [](const Vector<T>& v) { return top_k(v, 100).values(99); },
      [](Values v) {
        std::vector<T> top(100);
        std::partial_sort_copy(v.begin(), v.end(), top.begin(), top.end(), std::greater());
        return top[99];
      },
      5'000'000);
  add_on_vectors<T>(
      "median", [](const Vector<T>& v) { return median(v.slice(0, v.size() / 2 * 2 - 1)); },
      [](Values v) {
        std::vector<T> copy(v.begin(), v.begin() + v.size() / 2 * 2 - 1);
        std::nth_element(copy.begin(), copy.begin() + copy.size() / 2, copy.end());
        return copy[copy.size() / 2];
      },
      5'000'000);
  add_on_vectors<T>(
      "histogram", [](const Vector<T>& v) { return histogram(v, 64, -4, 4).counts(30); },
      [](Values v) {
        std::vector<Index> counts(64);
        for (const double x : v) {
          if (x >= -4 && x <= 4) ++counts[std::min(static_cast<int>((x + 4) * 8), 63)];
        }
        return counts[30];
      },
      5'000'000);
  add_on_vectors<T>(
      "cumulative_sum", [](const Vector<T>& v) { return cumulative_sum(v)(9); },
      [](Values v) {
        const auto sums = std::make_unique_for_overwrite<T[]>(v.size());
        std::partial_sum(v.begin(), v.end(), sums.get());
        benchmark::DoNotOptimize(sums.get());
        return sums[9];
      },
      5'000'000);
}

void add_group_by(Index count, Index groups) {
  compare_results(text("group_by/", count, " values in ", groups), [=] {
    const Vector<int> keys = cast<int>(groups * random_uniform<double>(Exec(), {1}, count));
    const Vector<float> values = random_uniform<float>(Exec(), {2}, count);
    const auto plain = [=] {
      std::vector<Index> next(groups + 1);
      for (Index i = 0; i < count; ++i) ++next[keys.data()[i] + 1];
      std::partial_sum(next.begin(), next.end(), next.begin());
      const auto grouped = std::make_unique_for_overwrite<float[]>(count);
      for (Index i = 0; i < count; ++i) grouped[next[keys.data()[i]]++] = values.data()[i];
      benchmark::DoNotOptimize(grouped.get());
      return grouped[count / 3];
    };
    return std::pair(
        [=] {
          return patterns::group_by("groups", Exec(), keys.view(), values.view(), groups)
              .values(count / 3);
        },
        plain);
  });
}

template <class T>
void add_chain(Index count) {
  compare_results(text("deferred/", precision_name<T>, " ", count), [=] {
    const Vector<T> x = random_uniform<T>(Exec(), {1}, count);
    const Vector<T> y = random_uniform<T>(Exec(), {2}, count);
    const auto context = std::make_shared<Context>(Exec());
    const Vector<T, Context> later_x(*context, x.view());
    const Vector<T, Context> later_y(*context, y.view());
    const auto statements = [context, later_x, later_y] {
      const Vector<T, Context> a = 2 * later_x + later_y;
      const Vector<T, Context> b = a - 1;
      const Vector<T, Context> c = times(b, b);
      return sum(c);
    };
    return std::pair(statements, [=] { return sum(square(2 * x + y - 1)); });
  });
}

const bool registered_beside_loops = [] {
  add_sorting<float>();
  add_sorting<double>();
  add_group_by(20'000'000, 1000);
  add_group_by(drawn_size(1e5, 5e6, 3), drawn_size(2, 1e4, 4));
  for (const Index count : {drawn_size(1e6, 4e6, 5), Index{20'000'000}}) {
    add_chain<float>(count);
    add_chain<double>(count);
  }
  return true;
}();

}  // namespace
}  // namespace plait::ml
