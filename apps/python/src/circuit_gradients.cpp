#include "circuit_model.hpp"

namespace plait::python {
namespace {

/// A circuit as a function of its raw numbers and of data, for another library's autograd. The raw
/// numbers are [groups, parameters], and the rows of the data are as many equal groups.
template <class T>
class Differentiable {
 public:
  Differentiable(const Exec& exec, const circuits::Circuit& circuit, int batch, Multiply multiply)
      : circuit_(circuit), store_(exec, circuit), batch_(batch), multiply_(multiply) {}

  /// Returns a ticket, with which `backward` spares a second forward pass if no other came between.
  Index forward(const Exec& exec, const Tensor& raw, const Tensor& data,
                const WritableTensor& results) {
    const auto target = view_of<T, 2>(results, "the results");
    const auto out = target.packed(exec);
    ++ticket_;
    for_each_batch(exec, raw, data, true,
                   [&](auto& plan, Index /*group*/, Interval rows, const auto& batch) {
                     plan.evaluate(exec, batch, rows_of(out, rows));
                   });
    target.unpack(exec, out);
    return ticket_;
  }

  void backward(const Exec& exec, const Tensor& raw, const Tensor& data, const Tensor& weights,
                Index ticket, const WritableTensor& gradients) {
    const auto slopes = array_of<T, 2>(exec, weights, "the weights");
    const auto target = view_of<T, 2>(gradients, "the gradients");
    const auto out = target.packed(exec);
    const Index each = extent(slopes, 0) / extent(out, 0);
    const bool fresh = ticket == ticket_++ && extent(out, 0) == 1 && each <= batch_;
    for_each_batch(exec, raw, data, !fresh,
                   [&](auto& plan, Index group, Interval rows, const auto& batch) {
                     if (rows.begin == group * each) store_.clear_gradient(exec);
                     if (!fresh) plan.evaluate(exec, batch);
                     plan.backward(exec, rows_of(slopes, rows));
                     if (rows.end == (group + 1) * each)
                       store_.read_all_gradients(exec, row_of(out, group));
                   });
    target.unpack(exec, out);
  }

 private:
  template <class View>
  static View rows_of(const View& all, Interval rows) {
    return View(all.data() + rows.begin * extent(all, 1), rows.size(), all.extent(1));
  }

  template <class View>
  static Array<typename View::value_type, 1> row_of(const View& all, Index row) {
    return Array<typename View::value_type, 1>(all.data() + row * extent(all, 1), all.extent(1));
  }

  template <class Visit>
  void for_each_batch(const Exec& exec, const Tensor& raw, const Tensor& data, bool loads,
                      const Visit& visit) {
    const auto numbers = array_of<T, 2>(exec, raw, "the parameters");
    const auto rows = array_of<T, 2>(exec, data, "x");
    const Index each = extent(rows, 0) / extent(numbers, 0);
    // The plan grows to the largest batch that it has met.
    if (const auto needed = static_cast<int>(std::min<Index>(each, batch_)); needed > planned_) {
      plan_ = std::make_unique<circuits::Plan<T>>(
          exec, circuit_, store_,
          circuits::PlanOptions{.semiring = circuits::Semiring::complex_lse_sum,
                                .batch = needed,
                                .purpose = circuits::Purpose::gradient,
                                .multiply = multiply_});
      planned_ = needed;
    }
    for (Index group = 0; group < extent(numbers, 0); ++group) {
      if (loads) store_.set_all_raw(exec, row_of(numbers, group));
      for (Index first = group * each; first < (group + 1) * each; first += batch_) {
        const Interval part{first, std::min(first + batch_, (group + 1) * each)};
        visit(*plan_, group, part, rows_of(rows, part));
      }
    }
  }

  circuits::Circuit circuit_;
  circuits::ParameterStore<T> store_;
  int batch_;
  Multiply multiply_;
  std::unique_ptr<circuits::Plan<T>> plan_;
  int planned_ = 0;
  Index ticket_ = 0;
};

struct AnyDifferentiable {
  std::variant<std::shared_ptr<Differentiable<float>>, std::shared_ptr<Differentiable<double>>> any;

  template <class Work>
  auto run_with(const Work& work) const {
    return run([&](const Call& call) {
      return std::visit([&](const auto& held) { return work(call.exec, *held); }, any);
    });
  }
};

AnyDifferentiable differentiable(const CircuitModel& model, int batch,
                                 const std::string& multiply) {
  require_positive("batch", batch);
  return model.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    return AnyDifferentiable{held_by_python(Differentiable<T>(
        call.exec, held.model.circuit, batch, named<Multiply>(multiply, "multiply")))};
  });
}

/// After an operator, a model's store holds the tensors of other circuits too.
template <class T>
circuits::ParameterStore<T> own_store(const Exec& exec, const circuits::Model<T>& model) {
  if (model.store.is_of(model.circuit)) return model.store;
  circuits::ParameterStore<T> own(exec, model.circuit);
  own.copy_shared(exec, model.store);
  return own;
}

Numbers raw_numbers(const CircuitModel& self) {
  return self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const auto raw =
        allocate<T>(call.exec, "plait::python::raw", held.model.circuit.parameter_count());
    own_store(call.exec, held.model).read_all_raw(call.exec, raw);
    return numbers_of(call.exec, raw);
  });
}

void set_raw_numbers(const CircuitModel& self, const Tensor& raw) {
  self.run_with({}, [&]<class T>(const Call& call, CompiledModel<T>& held) {
    const circuits::ParameterStore<T> own = own_store(call.exec, held.model);
    own.set_all_raw(call.exec, view_of<const T, 1>(raw, "the parameters"));
    if (!held.model.store.is_of(held.model.circuit)) held.model.store.copy_shared(call.exec, own);
  });
}

}  // namespace

void bind_circuit_gradients(nb::module_& core) {
  core.def("raw_numbers", raw_numbers).def("set_raw_numbers", set_raw_numbers);
  nb::class_<AnyDifferentiable>(core, "Differentiable")
      .def_static("of", differentiable)
      .def("forward",
           [](const AnyDifferentiable& self, const Tensor& raw, const Tensor& data,
              const WritableTensor& results) {
             return self.run_with([&](const Exec& exec, auto& held) {
               return held.forward(exec, raw, data, results);
             });
           })
      .def("backward", [](const AnyDifferentiable& self, const Tensor& raw, const Tensor& data,
                          const Tensor& weights, Index ticket, const WritableTensor& gradients) {
        self.run_with([&](const Exec& exec, auto& held) {
          held.backward(exec, raw, data, weights, ticket, gradients);
        });
      });
}

}  // namespace plait::python
