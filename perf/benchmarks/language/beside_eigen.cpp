// GCC 12 warns of the undefined vectors in Eigen's AVX-512 code.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include <numeric>

#include "compare.hpp"

// The language's operations beside Eigen's, on the same memory.
namespace plait::ml {
namespace {

template <class T>
struct Operands {
  Index rows;
  Index columns;
  Matrix<T> a = random_uniform<T>(Exec(), {1}, rows, columns) + 0.5;
  Matrix<T> b = random_uniform<T>(Exec(), {2}, rows, columns) + 0.5;
  Vector<T> u = random_uniform<T>(Exec(), {3}, rows) + 0.5;
  Vector<T> v = random_uniform<T>(Exec(), {4}, columns) + 0.5;
  Matrix<T> thin = random_uniform<T>(Exec(), {5}, columns, 4);
  Matrix<T> wide = random_uniform<T>(Exec(), {6}, columns, std::min<Index>(columns, 96));
  Matrix<T> out{Exec(), rows, columns};
  Vector<T> all = a.flattened();
};

template <class T>
struct EigenOperands {
  using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  static Eigen::Map<Rows, Eigen::Aligned64> of(const Matrix<T>& m) {
    return {m.data(), m.rows(), m.columns()};
  }
  static Eigen::Map<Column, Eigen::Aligned64> of(const Vector<T>& v) {
    return {v.data(), v.size()};
  }

  Operands<T> own;
  Eigen::Map<Rows, Eigen::Aligned64> a = of(own.a), b = of(own.b), thin = of(own.thin),
                                     wide = of(own.wide), out = of(own.out);
  Eigen::Map<Column, Eigen::Aligned64> u = of(own.u), v = of(own.v), all = of(own.all);
};

/// A call returns a number or a new matrix, or writes `out`.
template <class T, class Ours, class Theirs>
void add_in(const char* name, const Ours& ours, const Theirs& theirs, Index most_columns) {
  std::vector<std::pair<Index, Index>> shapes{{3000, 1100}, {500000, 3}, {200000, 20}, {300, 200}};
  for (int draw = 0; draw < 3; ++draw) {
    const Index columns = drawn_size(2, 3000, 2 * draw + sizeof(T) * 8);
    shapes.emplace_back(ceil_div(drawn_size(1e4, 2e6, 2 * draw + 1 + sizeof(T) * 8), columns),
                        columns);
  }
  for (const auto& shape : shapes) {
    if (shape.second > most_columns) continue;
    compare(text(name, "/", precision_name<T>, " ", shape.first, "x", shape.second), [=] {
      const std::shared_ptr<EigenOperands<T>> x(new EigenOperands<T>{{shape.first, shape.second}});
      const auto wants_result = std::make_shared<int>(2);
      const auto total = std::make_shared<double>();
      // Only the first call of each side is checked.
      const auto side = [=](const auto& call) {
        return [=] {
          if constexpr (std::is_void_v<decltype(call())>) {
            call();
            if (*wants_result > 0) *total = sum(cast<double>(x->own.out));
          } else if constexpr (std::is_arithmetic_v<decltype(call())>) {
            *total = static_cast<double>(call());
          } else if (const auto made = call(); *wants_result > 0) {
            *total = std::accumulate(made.data(), made.data() + made.size(), 0.0);
          }
          *wants_result = std::max(*wants_result - 1, 0);
        };
      };
      return Sides{side([=] { return ours(x->own); }), side([=] { return theirs(*x); }),
                   [=] { return *total; }};
    });
  }
}

template <class Ours, class Theirs>
void add(const char* name, const Ours& ours, const Theirs& theirs, Index most_columns = 1 << 20) {
  add_in<float>(name, ours, theirs, most_columns);
  add_in<double>(name, ours, theirs, most_columns);
}

void add_assignments() {
  add(
      "2 * a + b", [](auto& x) { x.out.assign(2 * x.a + x.b); },
      [](auto& x) { x.out = 2 * x.a + x.b; });
  add(
      "exp", [](auto& x) { x.out.assign(exp(x.a)); }, [](auto& x) { x.out = x.a.array().exp(); });
  add(
      "log", [](auto& x) { x.out.assign(log(x.a + 1)); },
      [](auto& x) { x.out = (x.a.array() + 1).log(); });
  add(
      "sqrt", [](auto& x) { x.out.assign(sqrt(x.a)); },
      [](auto& x) { x.out = x.a.array().sqrt(); });
  add(
      "tanh", [](auto& x) { x.out.assign(tanh(x.a)); },
      [](auto& x) { x.out = x.a.array().tanh(); });
  add(
      "pow", [](auto& x) { x.out.assign(pow(x.a, x.b)); },
      [](auto& x) { x.out = x.a.array().pow(x.b.array()); }, 200);
  add(
      "where", [](auto& x) { x.out.assign(where(x.a > 1, x.a, x.b)); },
      [](auto& x) { x.out = (x.a.array() > 1).select(x.a, x.b); });
  add(
      "a plus a row", [](auto& x) { x.out.assign(x.a + transpose(x.v)); },
      [](auto& x) { x.out = x.a.rowwise() + x.v.transpose(); });
  add(
      "a times a column", [](auto& x) { x.out.assign(times(x.a, x.u)); },
      [](auto& x) { x.out = x.a.array().colwise() * x.u.array(); });
  add(
      "transpose", [](auto& x) { x.out.reshaped(x.columns, x.rows).assign(transpose(x.a)); },
      [](auto& x) { x.of(x.own.out.reshaped(x.own.columns, x.own.rows)) = x.a.transpose(); });
  add(
      "exp, then division by the row sums",
      [](auto& x) { x.out.assign(divide(x.out, row_sums(x.out.assign(exp(x.a))))); },
      [](auto& x) {
        x.out = x.a.array().exp();
        x.out.array().colwise() /= x.out.rowwise().sum().eval().array();
      });
}

void add_reductions() {
  add(
      "sum", [](auto& x) { return sum(x.a); }, [](auto& x) { return x.a.sum(); });
  add(
      "max", [](auto& x) { return max(x.a); }, [](auto& x) { return x.a.maxCoeff(); });
  add(
      "norm", [](auto& x) { return norm(x.a); }, [](auto& x) { return x.a.norm(); });
  add(
      "dot", [](auto& x) { return dot(x.a, x.b); },
      [](auto& x) { return x.a.cwiseProduct(x.b).sum(); });
  add(
      "argmax", [](auto& x) { return argmax(x.all); },
      [](auto& x) {
        Index place = 0;
        x.all.maxCoeff(&place);
        return place;
      });
  add(
      "row_sums", [](auto& x) { return row_sums(x.a); },
      [](auto& x) { return x.a.rowwise().sum().eval(); });
  add(
      "column_sums", [](auto& x) { return column_sums(x.a); },
      [](auto& x) { return x.a.colwise().sum().eval(); });
  add(
      "row_max", [](auto& x) { return row_max(x.a); },
      [](auto& x) { return x.a.rowwise().maxCoeff().eval(); });
  add(
      "row_norms", [](auto& x) { return row_norms(x.a); },
      [](auto& x) { return x.a.rowwise().norm().eval(); });
  add(
      "row_argmax", [](auto& x) { return row_argmax(x.a); },
      [](auto& x) {
        Eigen::Matrix<Index, Eigen::Dynamic, 1> places(x.a.rows());
        for (Index i = 0; i < x.a.rows(); ++i) x.a.row(i).maxCoeff(&places(i));
        return places;
      });
}

void add_products() {
  add(
      "matrix times vector", [](auto& x) { return x.a * x.v; },
      [](auto& x) { return (x.a * x.v).eval(); });
  add(
      "transpose times vector", [](auto& x) { return transpose(x.a) * x.u; },
      [](auto& x) { return (x.a.transpose() * x.u).eval(); });
  add(
      "matrix times 4 columns", [](auto& x) { return x.a * x.thin; },
      [](auto& x) { return (x.a * x.thin).eval(); });
  add(
      "matrix times up to 96 columns", [](auto& x) { return x.a * x.wide; },
      [](auto& x) { return (x.a * x.wide).eval(); });
  add(
      "transpose times matrix", [](auto& x) { return transpose(x.a) * x.b; },
      [](auto& x) { return (x.a.transpose() * x.b).eval(); }, 600);
}

/// The difference of the two sides is what a call costs beyond its arithmetic.
void add_tiny() {
  const auto tiny = [](const char* name, const auto& ours, const auto& theirs) {
    compare(text("tiny/", name), [=] {
      const std::shared_ptr<EigenOperands<double>> x(new EigenOperands<double>{{24, 24}});
      return Sides{[=] { ours(x->own); }, [=] { theirs(*x); }, [=] { return sum(x->own.out); }};
    });
  };
  tiny(
      "2 * a + b, assigned", [](auto& x) { x.out.assign(2 * x.a + x.b); },
      [](auto& x) { x.out = 2 * x.a + x.b; });
  tiny(
      "2 * a + b, as a new matrix",
      [](auto& x) { x.out(0, 0) = Matrix<double>(2 * x.a + x.b)(1, 1); },
      [](auto& x) {
        const auto made = (2 * x.a + x.b).eval();
        benchmark::DoNotOptimize(made.data());
        x.out(0, 0) = made(1, 1);
      });
  tiny(
      "sum", [](auto& x) { x.out(0, 0) = sum(x.a); }, [](auto& x) { x.out(0, 0) = x.a.sum(); });
  tiny(
      "row_sums", [](auto& x) { x.out(0, 0) = row_sums(x.a)(1); },
      [](auto& x) {
        const auto made = x.a.rowwise().sum().eval();
        benchmark::DoNotOptimize(made.data());
        x.out(0, 0) = made(1);
      });
  tiny(
      "matrix times vector", [](auto& x) { x.out(0, 0) = (x.a * x.v)(1); },
      [](auto& x) { x.out(0, 0) = (x.a * x.v).eval()(1); });
  tiny(
      "matrix times matrix", [](auto& x) { x.out(0, 0) = (x.a * x.b)(1, 1); },
      [](auto& x) { x.out(0, 0) = (x.a * x.b).eval()(1, 1); });
}

const bool registered_beside_eigen =
    (add_assignments(), add_reductions(), add_products(), add_tiny(), true);

}  // namespace
}  // namespace plait::ml
