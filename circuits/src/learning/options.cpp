// The options of building, training and asking a circuit, each described once.
#include <plait/circuits/differentiable.hpp>
#include <plait/circuits/fit.hpp>
#include <plait/circuits/from_data.hpp>
#include <plait/circuits/plan.hpp>
#include <plait/circuits/templates.hpp>

namespace plait::circuits {
namespace {

template <class Options>
OptionList compiler_options(Options& all) {
  return {Option("batch", all.batch, "Rows evaluated at once").at_least(1),
          Option("fold", all.fold, "Evaluate like layers together"),
          Option("optimize", all.optimize, "Apply the rewrite rules"),
          multiply_option(all.multiply)};
}

}  // namespace

OptionList options_of(Parameterization& all) {
  return {Option("activation", all.activation,
                 "Of sum weights; none by default if they are squared or complex"),
          Option("initializer", all.initializer, "Of sum weights").keyword("init"),
          Option("scale", all.scale, "The spread of their raw numbers")
              .keyword("init_scale")
              .at_least(0),
          Option("complex", all.complex, "Make weights and embeddings complex")};
}

OptionList options_of(CircuitOptions& all) {
  return OptionList{
             Option("layer", all.layer, "What a partition becomes"),
             Option("units", all.units, "Units per layer").at_least(1),
             Option("input_units", all.input_units, "Units per input; 0 for as many as elsewhere")
                 .at_least(0),
             Option("classes", all.classes, "Output units").at_least(1),
             Option("mixing", all.mixing, "Join partitions unit by unit, in place of dense sums")} +
         options_of(all.weights);
}

OptionList options_of(InputOptions& all) {
  return {Option("categories", all.categories, "Values of a discrete input without :N").at_least(1),
          Option("initializer", all.initializer, "Of tables; bumps suits pixel values")
              .keyword("input_init")};
}

OptionList options_of(DifferentiableOptions& all) {
  return {Option("semiring", all.semiring, "sum-product for values, which may be negative"),
          Option("batch", all.batch, "Rows evaluated at once").at_least(1),
          multiply_option(all.multiply)};
}

OptionList options_of(TrainOptions& all) {
  return {Option("optimizer", all.optimizer, "How the parameters move"),
          Option("loss", all.loss, "discriminative needs labels"),
          Option("epochs", all.epochs, "Passes over the data").at_least(0).may_change(),
          Option("steps", all.steps, "The most updates").at_least(0).may_change(),
          Option("batch", all.batch, "Rows per update, over all ranks; 0 for all").at_least(0),
          Option("learning_rate", all.learning_rate,
                 "0.01 for adam, 0.1 for sgd, 0.2 for em and 1 for em on all rows")
              .above(0),
          Option("final_learning_rate", all.final_learning_rate, "Reached along half a cosine")
              .above(0),
          Option("momentum", all.momentum, "Of sgd").at_least(0).below(1),
          Option("pseudocount", all.pseudocount, "Of em: prior rows per unit").at_least(0),
          Option("validation", all.validation, "The share of rows held out for early stopping")
              .at_least(0)
              .below(1),
          Option("patience", all.patience, "Epochs without a better validation loss")
              .at_least(1)
              .may_change(),
          Option("shuffle", all.shuffle, "Shuffle the rows in each epoch"),
          Option("score", all.score, "Score the training rows at the end").may_change(),
          Option("own_rows", all.own_rows, "Count rows that all ranks pass once for each")
              .may_change()
              .only_in_cpp(),
          multiply_option(all.multiply),
          seed_option(all.seed)};
}

OptionList options_of(FitOptions& all) {
  return {Option("validation", all.validation,
                 "The share that is held out without validation data, up to 5000 rows")
              .above(0)
              .below(1),
          Option("effort", all.effort, "Multiplies the work that the search may spend").above(0),
          seed_option(all.seed)};
}

OptionList options_of(SplitOptions& all) {
  return {Option("split", all.split, "What ranks divide; auto counts the traffic of each way"),
          Option("parts", all.parts, "Parts of the model, if groups of ranks also divide the rows")
              .at_least(0)};
}

OptionList options_of(PlanOptions& all) {
  return OptionList{Option("semiring", all.semiring, "How sums and products are taken")} +
         compiler_options(all);
}

OptionList options_of(QueryOptions& all) {
  return compiler_options(all) +
         OptionList{
             Option("output", all.output, "The output unit to ask, in place of the mixture of all")
                 .at_least(0),
             seed_option(all.seed)};
}

Option unseen_option(Unseen& policy) {
  return {"unseen", policy, "For values that the model cannot take, unless a fit made it"};
}

}  // namespace plait::circuits
