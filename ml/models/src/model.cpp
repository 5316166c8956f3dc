#include <plait/ml/model.hpp>

#include <plait/core/agreement.hpp>
#include <plait/core/io/warning.hpp>
#include <plait/ml/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace plait::ml {
namespace {

constexpr const char* divisor_setting = "divide_by";

}  // namespace

Preparation ModelInfo::preparation() const {
  const auto setting = settings.find(divisor_setting);
  if (setting == settings.end()) return {1, standardization};
  const double* const divisor = std::get_if<double>(&setting->second);
  require(divisor != nullptr && std::isfinite(*divisor) && *divisor > 0, "the setting ",
          divisor_setting, " is ", io::setting_text(setting->second),
          "; expected a real number above 0");
  return {*divisor, standardization};
}

void ModelInfo::set_preparation(const Preparation& preparation) {
  settings.erase(divisor_setting);
  if (preparation.divide_by != 1) settings[divisor_setting] = preparation.divide_by;
  standardization = preparation.standardization;
}

bool look_continuous(const io::Labels& classes, Index rows) {
  if (classes.is_text() || classes.size() <= 20) return false;
  return 2 * classes.size() > rows || std::any_of(classes.values.begin(), classes.values.end(),
                                                  [](double x) { return x != std::floor(x); });
}

io::Labels decode_labels(const Exec& exec, const AnyView<const int, 1>& predicted,
                         const io::Labels& classes) {
  return io::select(classes, download(exec, predicted.packed(exec)));
}

double accuracy(const Exec& exec, const AnyView<const int, 1>& predicted, const io::Labels& classes,
                const io::Labels& truth, const Communicator& ranks) {
  return ranks.fail_together([&] {
    require_shape("the labels", {truth.size()}, predicted.shape());
    const auto guesses = download(exec, predicted.packed(exec));
    const auto answers = io::class_indices(truth, classes);
    if (const auto unknown = std::ranges::find(answers, -1); unknown != answers.end()) {
      io::warn(text(std::ranges::count(answers, -1), " labels, such as '",
                    truth.text_of(unknown - answers.begin()),
                    "', are none of the model's classes, and count as errors"));
    }
    const Index right = std::inner_product(guesses.begin(), guesses.end(), answers.begin(),
                                           Index{0}, std::plus<>(), std::equal_to<>());
    const Index rows = ranks.reduced(truth.size());
    require(rows > 0, "there are no labels to compare the predictions with");
    return static_cast<double>(ranks.reduced(right)) / static_cast<double>(rows);
  });
}

void check_targets(const Exec& exec, const Targets& targets, Index rows,
                   const Communicator& ranks) {
  ranks.fail_together([&] {
    if (ranks.size() > 1) {
      std::string classes;
      for (Index c = 0; c < targets.class_count(); ++c)
        classes += text(c > 0 ? ", " : "[", targets.classes.text_of(c));
      require_same(ranks, {{"the list of classes", classes + "]"}});
    }
    require(size_of(targets.indices) == rows, "there are ", size_of(targets.indices),
            " labels; expected one for each of the ", rows, " samples");
    require(targets.weights.size() == 0 && targets.class_weights.empty(),
            "the rows have weights, which this model does not take");
    const Vector<const int> indices(exec, targets.indices);
    if (rows > 0) {
      for (const int index : {min(indices), max(indices)}) {
        require(0 <= index && index < targets.class_count(), "a target is class ", index,
                "; expected 0 to ", targets.class_count() - 1);
      }
    }
    if (targets.class_count() == 1) {
      fail("the labels hold one class only, '", targets.classes.text_of(0),
           "'; expected at least two");
    }
    if (const Index total = ranks.reduced(rows); look_continuous(targets.classes, total)) {
      io::warn(text("the labels are ", targets.class_count(),
                    " distinct numbers, and each becomes a class; ",
                    "for a regression fit a linear model with the squared loss"));
    }
  });
}

}  // namespace plait::ml
