#include <plait/circuits/from_data.hpp>

#include <algorithm>
#include <charconv>

namespace plait::circuits {

Input parse_input(const std::string& specification, const InputOptions& options,
                  const std::optional<ColumnSummary>& column) {
  const std::size_t colon = std::min(specification.find(':'), specification.size());
  const std::string kind = specification.substr(0, colon);
  int size = kind == "polynomial" ? 2 : options.categories - (kind == "binomial" ? 1 : 0);
  if (colon < specification.size()) {
    const char* const end = specification.data() + specification.size();
    const auto parsed = std::from_chars(&specification[colon + 1], end, size);
    require(parsed.ec == std::errc{} && parsed.ptr == end, options.what, " is '", specification,
            "'; expected a whole number after the colon");
  }
  const Parameterization free{.activation = Activation::none,
                              .initializer = options.initializer,
                              .complex = options.complex};
  if (kind == "categorical") return categorical(size, {.initializer = options.initializer});
  if (kind == "logits") return categorical_logits(size);
  if (kind == "binomial") return binomial(size);
  if (kind == "embedding") return embedding(size, free);
  if (kind == "polynomial") return polynomial(size, free);
  if (kind == "gaussian") return column ? gaussian(column->mean, column->stddev) : gaussian();
  if (kind == "count") return column ? count(column->mean, column->stddev) : count();
  if (kind == "integer") return column ? integer(column->mean, column->stddev) : integer();
  require(kind == "auto", options.what, " is '", specification,
          "'; expected categorical, logits, binomial, gaussian, count, integer, embedding, "
          "polynomial or auto");
  if (!column) fail(options.what, " is auto, which needs data to look at");
  return suggested_input(*column);
}

}  // namespace plait::circuits
