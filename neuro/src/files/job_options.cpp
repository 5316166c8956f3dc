// The options of the jobs of workflows.hpp, each described once.
#include <plait/neuro/workflows.hpp>

#include "description/plane_option.hpp"

namespace plait::neuro {

OptionList options_of(EncodeOptions& all) {
  const auto unset = [] { return std::nullopt; };
  const auto set_pool = [&](const io::Setting& kind) {
    all.pooling = {static_cast<Pool>(std::get<Index>(kind))};
  };
  const auto set_grid = [&](Plane grid) {
    if (!all.pooling) fail(spelled("pool_grid"), " needs ", spelled("pool"), " max or mean");
    all.pooling->grid = grid;
  };
  return options_of(all.solver) +
         OptionList{
             Option("batch", all.batch, "Images that settle together; 0 chooses").at_least(0),
             Option("pool", Option::Type::word, unset, set_pool,
                    "Give pooled codes [N, grid rows, grid columns, atoms]")
                 .words(names_of(Pool{})),
             detail::plane_option("pool_grid", unset, set_grid,
                                  "Cells per side, or rows,columns (default 4)")
                 .at_least(1)};
}

OptionList options_of(DecodeOptions& all) {
  return {detail::plane_option("size", all.size,
                               "The images' side, or rows,columns (default: sites times stride)")
              .at_least(1)};
}

OptionList options_of(TrainingOptions& all) {
  // A checkpoint has the shape of a batch, and the scale, in place of three of these.
  return OptionList{Option("updates", all.updates, "Dictionary updates, one per batch")
                        .at_least(1)
                        .may_change(),
                    Option("batch", all.batch, "Samples per update, on all ranks together")
                        .at_least(1)
                        .at_most(1 << 24)
                        .may_change(),
                    detail::plane_option("crop", all.crop,
                                         "The side of a sample, or rows,columns; 0 is the whole "
                                         "(default 32; 512 for a signal)")
                        .at_least(0)
                        .may_change(),
                    Option("full_batch", all.full_batch,
                           "Take all images or clips whole in every update (default: if they are "
                           "few and small)")
                        .may_change(),
                    Option("fit_scale", all.fit_scale, "Fit the scale to the first batches")
                        .may_change()
                        .only_in_cpp()} +
         options_of(all.learning) + options_of(all.solver);
}

OptionList options_of(ClipFile& all) {
  return {Option("first", all.first, "Frames or clips to pass over").at_least(0),
          Option("grey", all.grey, "Turn colour into luma"),
          Option("shrink", all.shrink,
                 "Average squares of this side into a pixel (default: the model's, or by how fast "
                 "things move)")
              .at_least(1)};
}

OptionList options_of(PredictOptions& all) {
  return options_of(all.solver) +
         OptionList{Option("batch", all.batch, "Clips that settle together; 0 chooses").at_least(0),
                    Option("every", all.every, "Take every n-th clip").at_least(1)};
}

}  // namespace plait::neuro
