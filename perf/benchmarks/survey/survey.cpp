// The survey's jobs as a C++ program calls them. It prints the least seconds of one.
// Usage: bench_survey fit|predict|train|eval|encode|forecast|infer KIND_OR_MODEL DATA LABELS
// float|double [KEYWORD VALUE]...

#include <plait/circuits/files.hpp>
#include <plait/circuits/training.hpp>
#include <plait/core/program.hpp>
#include <plait/core/stopwatch.hpp>
#include <plait/ml/inference.hpp>
#include <plait/ml/jobs.hpp>
#include <plait/neuro/workflows.hpp>

#include <algorithm>
#include <iostream>

namespace plait {
namespace {

struct Request {
  std::string task;
  std::string subject;
  std::string data;
  std::string labels;
  io::Settings settings{};

  template <class Options>
  Options options() const {
    Options all;
    set_options(options_of(all), settings);
    return all;
  }
};

struct Classes {
  ml::Targets classes;

  const ml::Targets& targets() const { return classes; }
  [[noreturn]] static ml::Responses responses() {
    fail("a regression is asked for; expected classes");
  }
};

/// By the survey's rule: of the calls that fit into a third of a second, and of three short ones.
template <class Call>
void print_least_seconds(const Call& call) {
  double least = simd::infinity<double>;
  const Stopwatch all;
  for (int calls = 0; all.seconds() < (calls < 3 ? 3 : 0.3); ++calls) {
    const Stopwatch one;
    call();
    Kokkos::fence();
    least = std::min(least, one.seconds());
  }
  std::cout << R"({"seconds": )" << least << "}\n";
}

template <class T>
void time_fit(const Exec& exec, const Request& request, const ml::Samples<T>& samples) {
  const Classes labels{ml::encode_labels(exec, io::read_labels(request.labels))};
  ml::for_each_kind([&]<std::size_t I>(std::integral_constant<std::size_t, I> /*kind*/) {
    using Model = ml::ModelAt<I, T>;
    if (Model::kind().name != request.subject) return;
    const auto options = request.options<typename Model::Options>();
    print_least_seconds([&] { ml::fit_model<Model>(exec, samples, labels, options, {}); });
  });
}

template <class T>
void time_circuit(const Exec& exec, const Request& request, const Array<const T, 2>& rows) {
  const auto model = io::load<circuits::Model<T>>(exec, request.subject);
  if (request.task == "eval")
    return print_least_seconds([&] { log_likelihoods(exec, model, rows); });
  const auto options = request.options<circuits::TrainOptions>();
  print_least_seconds([&] { circuits::train<T>(exec, model.circuit, model.store, rows, options); });
}

template <class T>
void time_request(const Exec& exec, const Request& request) {
  if (request.task == "infer") {
    const ml::FactorGraph graph = ml::read_uai(request.subject);
    const auto evidence = ml::read_evidence(exec, request.data, graph);
    return print_least_seconds([&] { ml::infer(exec, graph, evidence); });
  }
  if (request.task == "encode") {
    const auto model = io::load<neuro::Model<T>>(exec, request.subject);
    const io::Data<T> images = io::read_data<T>(request.data);
    const Shape& shape = images.shape;
    const auto held = io::source_of(
        exec, reshape(images.values, shape.at(0), shape.at(1), shape.at(2), shape.at(3)));
    const auto options = request.options<neuro::EncodeOptions>();
    return print_least_seconds([&] { neuro::encode_file(exec, model, {held, {}}, options); });
  }
  if (request.task == "forecast") {
    const auto model = io::load<neuro::SpmModel<T>>(exec, request.subject);
    const io::Data<T> clips = io::read_data<T>(request.data);
    const Shape& shape = clips.shape;
    const auto held = io::source_of(exec, reshape(clips.values, shape.at(0), shape.at(1),
                                                  shape.at(2), shape.at(3), shape.at(4)));
    return print_least_seconds([&] { neuro::predict_file(exec, model, {{held, {}}}); });
  }
  const ml::SampleFile<T> file = ml::read_samples<T>(exec, request.data);
  if (request.task == "fit") return time_fit(exec, request, file.samples);
  if (request.task != "predict") return time_circuit<T>(exec, request, file.samples.dense);
  std::visit(
      [&](const auto& model) { print_least_seconds([&] { model.predict(exec, file.samples); }); },
      ml::load_any<T>(exec, request.subject));
}

void time_words(int count, char** words, const Communicator& /*world*/) {
  require(count >= 6 && count % 2 == 0,
          "expected a task, a kind or model, data, labels, a precision and pairs of options");
  Request request{words[1], words[2], words[3], words[4]};
  for (int i = 6; i < count; i += 2) {
    const std::string value = words[i + 1];
    const bool is_whole = value.find_first_not_of("0123456789") == std::string::npos;
    request.settings[words[i]] =
        is_whole ? io::Setting(Index{std::stol(value)}) : io::Setting(value);
  }
  with_precision(named<Precision>(words[5], "the precision"),
                 [&]<class T>(T /*any*/) { time_request<T>(Exec(), request); });
}

}  // namespace
}  // namespace plait

int main(int argc, char** argv) {
  return plait::run_program("bench_survey", argc, argv, plait::time_words);
}
