#include <plait/ml/gradient.hpp>
#include <plait/ml/graph.hpp>

#include <numeric>
#include <set>

#include "statistics_answers.hpp"

namespace plait::ml {
namespace {

using Ending = Convergence::Status;

double halved(double x) { return x / 2; }

TEST(UntilConverged, ReportsHowItEnded) {
  // The steps move by 4, 2 and 1, so convergence lands on the last step allowed.
  const auto just = until_converged(8.0, {.tolerance = 1, .max_iterations = 3}, halved);
  EXPECT_EQ(just.status, Ending::converged);
  EXPECT_EQ(just.value, 1);
  EXPECT_EQ(just.iterations, 3);

  const auto cut = until_converged(8.0, {.tolerance = 1, .max_iterations = 2}, halved);
  EXPECT_EQ(name_of(cut.status), "limit");
  EXPECT_EQ(cut.change, 2);
  EXPECT_EQ(until_converged(0.0, {}, halved).iterations, 1);
  EXPECT_EQ(until_converged(0.0, {.min_iterations = 5}, halved).iterations, 5);
  EXPECT_EQ(until_converged(std::nan(""), {}, halved).status, Ending::non_finite);
  EXPECT_THAT(test::error_of([] { return until_converged(1.0, {.max_iterations = 0}, halved); }),
              testing::HasSubstr("the iteration limit is 0"));
}

TEST(UntilConverged, MeasuresVectorsAndMatricesAsOptimlDoes) {
  const Matrix<double> start(Exec(), {{6, 8}, {0, 0}});
  const auto vector =
      until_converged(start.row(0), {.max_iterations = 1}, [](const auto& x) { return x / 2; });
  EXPECT_EQ(vector.change, 5);
  const auto matrix =
      until_converged(start, {.max_iterations = 1}, [](const auto& x) { return x /= 2; });
  EXPECT_EQ(matrix.change, 7);
  EXPECT_THAT(matrix.value.to_vector(), testing::ElementsAre(3, 4, 0, 0));
  EXPECT_EQ(start.get(0, 0), 6);
}

std::vector<Graph::Edge> random_edges(Index vertices, Index count) {
  const auto ends = test::uniform_values<Index>(2 * count, 5, 0, static_cast<double>(vertices));
  std::vector<Graph::Edge> edges;
  for (Index e = 0; e < count; ++e) {
    if (ends[2 * e] != ends[2 * e + 1]) edges.push_back({ends[2 * e], ends[2 * e + 1]});
  }
  return edges;
}

struct ShortenPath {
  Index* hops;

  KOKKOS_FUNCTION void operator()(const Graph::Vertex& vertex) const {
    for (const Graph::Link& link : vertex.links) {
      if (hops[link.neighbour] + 1 >= hops[vertex.index]) continue;
      hops[vertex.index] = hops[link.neighbour] + 1;
      vertex.schedule_neighbours();
    }
  }
};

TEST(Graphs, ScheduledUpdatesFindShortestPaths) {
  constexpr Index vertices = 500;
  const auto edges = random_edges(vertices, 700);
  std::vector<Index> expected(vertices, vertices);
  expected[edges[0].from] = 0;
  const auto hops = upload(Exec(), "hops", expected);
  for (Index round = 0; round < vertices; ++round) {
    for (const Graph::Edge& edge : edges) {
      expected[edge.to] = std::min(expected[edge.to], expected[edge.from] + 1);
      expected[edge.from] = std::min(expected[edge.from], expected[edge.to] + 1);
    }
  }
  const Graph graph(Exec(), vertices, edges);
  const auto spare = patterns::evaluate("spare", Exec(), hops);
  EXPECT_EQ(until_converged(graph, ShortenPath{spare.data()}, 2).status, Ending::limit);
  EXPECT_TRUE(until_converged(graph, ShortenPath{hops.data()}).converged());
  EXPECT_EQ(download(Exec(), hops), expected);
}

struct CountAtEnds {
  Index* degrees;
  KOKKOS_FUNCTION void operator()(Index /*number*/, Graph::Edge edge) const {
    ++degrees[edge.from];
    ++degrees[edge.to];
  }
};

struct SubtractDegree {
  Index* degrees;
  KOKKOS_FUNCTION void operator()(const Graph::Vertex& vertex) const {
    degrees[vertex.index] -= vertex.links.size();
  }
};

TEST(Graphs, UpdatesThatRunTogetherShareNothing) {
  const auto edges = random_edges(60, 900);
  const Graph graph(Exec(), 60, edges);
  for (Index c = 0; c < graph.edge_colouring().colours(); ++c) {
    std::set<Index> ends;
    for (const Index e : download(Exec(), graph.edge_colouring()[c])) {
      EXPECT_TRUE(ends.insert(edges[e].from).second && ends.insert(edges[e].to).second);
    }
  }
  std::vector<Index> colours(60, -1);
  for (Index c = 0; c < graph.vertex_colouring().colours(); ++c) {
    for (const Index vertex : download(Exec(), graph.vertex_colouring()[c])) colours[vertex] = c;
  }
  for (const Graph::Edge& edge : edges) EXPECT_NE(colours[edge.from], colours[edge.to]);

  const IndexVector degrees(Exec(), 60);
  for_each_edge(graph, CountAtEnds{degrees.data()});
  EXPECT_EQ(sum(degrees), 2 * graph.edge_count());
  for_each_vertex(graph, SubtractDegree{degrees.data()});
  EXPECT_EQ(degrees.to_vector(), std::vector<Index>(60));

  const Graph grid = Graph::grid(Exec(), 3, 4);
  EXPECT_EQ(grid.edge_count(), 17);
  EXPECT_EQ(grid.vertex_colouring().colours(), 2);
  EXPECT_THAT(test::error_of([&] { return Graph(Exec(), 2, edges); }),
              testing::HasSubstr("expected two different vertices from 0 to 1"));
}

TrainingSet<double, double> regression_set(const std::vector<double>& responses) {
  const Exec exec;
  return {{exec, test::statistics_rows().dense<double>()}, {exec, upload(exec, "y", responses)}};
}

TEST(Gradient, OneBatchStepIsTheSumOfErrorsTimesSamples) {
  const auto y = test::statistics_answer("responses");
  const auto x = test::statistics_rows();
  std::vector<double> expected(4);
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<double> theta = expected;
    for (Index i = 0; i < x.rows(); ++i) {
      const double error = y[i] - std::inner_product(theta.begin(), theta.end(), x.row(i), 0.0);
      for (int j = 0; j < 4; ++j) expected[j] += 1e-3 * error * x.row(i)[j];
    }
  }
  const auto fit = gradient(regression_set(y), LinearHypothesis{}, {.max_iterations = 2});
  EXPECT_EQ(fit.status, Ending::limit);
  EXPECT_TRUE(test::all_close(fit.value.to_vector(), expected, 1e-14));
}

TEST(Gradient, StochasticDescentOnLongRowsMatchesPlainLoops) {
  constexpr int rows = 12;
  constexpr int features = 301;
  const auto x = test::uniform_values<double>(rows * features, 1);
  const auto y = test::uniform_values<double>(rows, 2, 0, 1);
  const TrainingSet<double, double> data(
      Matrix<double>(Exec(), upload(Exec(), "x", x, rows, features)),
      Vector<double>(Exec(), upload(Exec(), "y", y)));
  const auto expect_plain_pass = [&](const auto& hypothesis, const auto& link) {
    std::vector<double> theta(features);
    for (int i = 0; i < rows; ++i) {
      const double* const row = &x[i * features];
      const double error = y[i] - link(std::inner_product(theta.begin(), theta.end(), row, 0.0));
      for (int j = 0; j < features; ++j) theta[j] += 0.01 * error * row[j];
    }
    const auto fit = gradient(data, hypothesis,
                              {.descent = Descent::stochastic, .rate = 0.01, .max_iterations = 1});
    EXPECT_TRUE(test::all_close(fit.value.to_vector(), theta, 1e-12));
  };
  expect_plain_pass(LinearHypothesis{}, [](double z) { return z; });
  expect_plain_pass(LogisticHypothesis{}, [](double z) { return 1 / (1 + std::exp(-z)); });
}

TEST(Gradient, MatchesScikitLearn) {
  const auto data = regression_set(test::statistics_answer("responses"));
  const auto linear = gradient(data, LinearHypothesis{}, {.rate = 3e-3, .tolerance = 1e-9});
  EXPECT_TRUE(linear.converged());
  EXPECT_TRUE(
      test::all_close(linear.value.to_vector(), test::statistics_answer("least_squares"), 1e-7));

  const auto stochastic =
      gradient(data, LinearHypothesis{},
               {.descent = Descent::stochastic, .rate = 0.01, .max_iterations = 3});
  EXPECT_TRUE(test::all_close(stochastic.value.to_vector(),
                              test::statistics_answer("three_stochastic_passes"), 1e-11));

  std::vector<double> signs = test::statistics_answer("labels");
  for (double& label : signs) label = label > 0 ? 1 : 0;
  const auto logistic =
      gradient(regression_set(signs), LogisticHypothesis{}, {.rate = 0.015, .tolerance = 1e-9});
  EXPECT_TRUE(
      test::all_close(logistic.value.to_vector(), test::statistics_answer("logistic"), 1e-6));

  EXPECT_EQ(gradient(data, LinearHypothesis{}, {.rate = 10}).status, Ending::non_finite);
}

#ifdef PLAIT_ENABLE_IO
TEST(Gradient, AStreamedFileGivesTheSameAnswer) {
  const auto y = test::statistics_answer("responses");
  const test::TemporaryFolder folder;
  test::write_bytes(folder / "d.csv", test::labelled_text(test::statistics_rows(), y, false));
  const io::ReadOptions read{.label_column = "-1"};
  const StreamedSet<double, double> streamed(Exec(), folder / "d.csv",
                                             {read, 7 * 4 * sizeof(double)});
  std::vector<Index> sizes;
  streamed.for_each_batch([&](const auto& batch) { sizes.push_back(batch.size()); });
  EXPECT_THAT(sizes, testing::ElementsAre(7, 7, 7, 7, 7, 5));

  const auto whole = TrainingSet<double, double>::read(Exec(), folder / "d.csv", read);
  EXPECT_EQ(whole.labels().to_vector(), y);
  for (const Descent descent : {Descent::batch, Descent::stochastic}) {
    const GradientOptions options{.descent = descent, .max_iterations = 3};
    EXPECT_TRUE(test::all_close(gradient(streamed, LinearHypothesis{}, options).value.to_vector(),
                                gradient(whole, LinearHypothesis{}, options).value.to_vector(),
                                1e-14));
  }
  EXPECT_THAT(test::error_of([&] { TrainingSet<double>::read(Exec(), folder / "d.csv", read); }),
              testing::HasSubstr("expected an integer"));
  EXPECT_THAT(test::error_of([&] { TrainingSet<double>::read(Exec(), folder / "d.csv"); }),
              testing::HasSubstr("there are no labels"));
  EXPECT_FALSE(TestSet<double>::read(Exec(), folder / "d.csv").has_labels());
}
#endif

}  // namespace
}  // namespace plait::ml
