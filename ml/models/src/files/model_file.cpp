#include <plait/ml/model.hpp>

namespace plait::ml {

void write_model_info(const io::Group& file, const ModelInfo& info) {
  file.write_columns("columns", info.columns);
  if (info.classes.size() > 0) file.write_labels("classes", info.classes);
  const Standardization& standard = info.standardization;
  if (!standard.means.empty()) file.write("standardization/means", standard.means);
  if (!standard.empty()) file.write("standardization/deviations", standard.deviations);
}

ModelInfo read_model_info(const io::StoredFile& file) {
  ModelInfo info{.columns = file.read_columns("columns"), .settings = file.settings()};
  // The type of the model that is loaded says that.
  info.settings.erase("precision");
  require(info.columns.count > 0, file.location(), ": the model has ", info.columns.count,
          " features; expected at least 1");
  if (file.has("classes")) info.classes = file.read_labels("classes");
  if (file.has("standardization")) {
    const io::Group group = file.group("standardization");
    const auto read = [&](const std::string& name) {
      return download(Exec(), read_parameter<double, 1>(Exec(), group, name, {info.columns.count}));
    };
    info.standardization = {group.has("means") ? read("means") : std::vector<double>(),
                            read("deviations")};
    for (const double deviation : info.standardization.deviations)
      require_positive(group.location() + ": a deviation", deviation);
  }
  // Refuses a wrong one now, and not at the first prediction.
  static_cast<void>(info.preparation());
  return info;
}

}  // namespace plait::ml
