#include <plait/core/run.hpp>

#include "support/support.hpp"

namespace plait::test {
namespace {

using ::testing::HasSubstr;

struct Toy {
  int epochs = 10;
  double rate = 0.1;
  std::optional<double> last_rate{};
  bool shuffle = true;
  Multiply multiply = Multiply::full;
  std::vector<double> shares{};
};

OptionList options_of(Toy& all) {
  return {Option("epochs", all.epochs, "Passes").at_least(1).may_change(),
          Option("rate", all.rate, "Step")
              .keyword("learning_rate")
              .stored_as("step")
              .above(0)
              .at_most(1)
              .implies([&] { all.last_rate = all.rate; }),
          Option("last_rate", all.last_rate, "Last step").at_least(0).below(1),
          Option("shuffle", all.shuffle, "Shuffle").words({"never", "always"}),
          multiply_option(all.multiply),
          Option("shares", all.shares, "Shares").above(0)};
}

std::string refusal_to_set(const io::Settings& given) {
  Toy toy;
  return error_of([&] { set_options(options_of(toy), given); });
}

TEST(Options, AreSetByKeywordInTheirOrder) {
  Toy toy;
  set_options(options_of(toy), {{"epochs", 3.0},
                                {"learning_rate", 1},
                                {"last_rate", 0.5},
                                {"shuffle", "never"},
                                {"multiply", "bf16"},
                                {"shares", "0.25,3"}});
  EXPECT_EQ(toy.epochs, 3);
  EXPECT_EQ(toy.rate, 1);
  EXPECT_EQ(toy.last_rate, 0.5);
  EXPECT_FALSE(toy.shuffle);
  EXPECT_EQ(toy.multiply, Multiply::bf16);
  EXPECT_THAT(toy.shares, ::testing::ElementsAre(0.25, 3));
  set_options(options_of(toy), {{"learning_rate", 0.25}});
  EXPECT_EQ(toy.last_rate, 0.25);
}

TEST(Options, GiveTheSettingsOfFilesAndCheckpoints) {
  io::Settings expected{{"epochs", 10}, {"step", 0.1}, {"shuffle", true}, {"multiply", "float"}};
  EXPECT_EQ(settings_of(Toy()), expected);
  expected.erase("epochs");
  EXPECT_EQ(identity_of(Toy()), expected);
}

TEST(Options, RefuseAWrongTypeOrRange) {
  EXPECT_EQ(refusal_to_set({{"epochs", 0}}), "epochs is 0; expected at least 1");
  EXPECT_EQ(refusal_to_set({{"epochs", 2.5}}), "epochs is 2.5; expected a whole number");
  EXPECT_THAT(refusal_to_set({{"epochs", Index{1} << 40}}), HasSubstr("at most 2147483647"));
  EXPECT_EQ(refusal_to_set({{"last_rate", 1}}), "last_rate is 1; expected at least 0 and below 1");
  EXPECT_THAT(refusal_to_set({{"last_rate", std::nan("")}}), HasSubstr("last_rate is nan"));
  EXPECT_THAT(refusal_to_set({{"multiply", "half"}}), HasSubstr("half"));
  for (const char* list : {"", "1,", "1;2", "1,inf", "1,-1"})
    EXPECT_THAT(refusal_to_set({{"shares", list}}), HasSubstr("shares is")) << list;
}

TEST(Options, AreNamedAsTheCallerSpellsThem) {
  for (const auto& [caller, name] : {std::pair{Caller::command, "--learning-rate"},
                                     {Caller::python, "learning_rate"},
                                     {Caller::cpp, "rate"}}) {
    set_caller(caller);
    EXPECT_EQ(error_of([] { check(Toy{.rate = 2}); }),
              text(name, " is 2; expected above 0 and at most 1"));
  }
}

}  // namespace
}  // namespace plait::test
