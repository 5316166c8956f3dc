#include "command.hpp"

#include <plait/core/error.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <iostream>

#include "report.hpp"
#include "timing.hpp"

namespace plait::cli {
namespace {

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;

template <class Accept>
CLI::Validator number_check(const std::string& expected, Accept accept) {
  return {[=](const std::string& typed) {
            double value = 0;
            const bool good =
                CLI::detail::lexical_cast(typed, value) && std::isfinite(value) && accept(value);
            return good ? std::string() : text("got '", typed, "'; expected a number ", expected);
          },
          ""};
}

Report with_timing(const Command::Action& run, const Invocation& invocation) {
  Report report;
  Report timing = time_phases(invocation.world, [&] { report = run(invocation); });
  timing.update(describe_run(invocation.world));
  report["timing"] = std::move(timing);
  return report;
}

}  // namespace

Flag Flag::required() const { return Flag(option_->required()->default_str("")); }

Flag Flag::one_of(const std::vector<std::string>& choices) const {
  return Flag(option_->check(CLI::IsMember(choices)));
}

Flag Flag::at_least(double lowest) const {
  return Flag(option_->check(
      number_check(text("of at least ", lowest), [=](double value) { return value >= lowest; })));
}

Flag Flag::above(double bound) const {
  return Flag(option_->check(
      number_check(text("above ", bound), [=](double value) { return value > bound; })));
}

Flag Flag::each(const std::function<void(const std::string&)>& visit) const {
  return Flag(option_->each(visit));
}

std::string Flag::name() const { return option_->get_name(); }

bool Flag::given() const { return option_->count() > 0; }

Command Command::add(const std::string& name, const std::string& description) const {
  app_->require_subcommand(1);
  return {*app_->add_subcommand(name, description), *invocation_};
}

template <class T>
Flag Command::option(const std::string& name, T& value, const std::string& description) const {
  CLI::Option* added = app_->add_option(name, value, description)->capture_default_str();
  if constexpr (is_list<T>) {
    added->delimiter(',');
    if (value.empty()) added->default_str("");
  }
  return Flag(added);
}

using Text = const std::string&;
template Flag Command::option(Text, std::string&, Text) const;
template Flag Command::option(Text, int&, Text) const;
template Flag Command::option(Text, Index&, Text) const;
template Flag Command::option(Text, double&, Text) const;
template Flag Command::option(Text, std::optional<std::string>&, Text) const;
template Flag Command::option(Text, std::optional<int>&, Text) const;
template Flag Command::option(Text, std::optional<Index>&, Text) const;
template Flag Command::option(Text, std::optional<double>&, Text) const;
template Flag Command::option(Text, std::vector<std::string>&, Text) const;
template Flag Command::option(Text, std::vector<int>&, Text) const;
template Flag Command::option(Text, std::vector<Index>&, Text) const;
template Flag Command::option(Text, std::vector<double>&, Text) const;

Flag Command::flag(const std::string& name, bool& value, const std::string& description) const {
  return Flag(app_->add_flag(name, value, description));
}

void Command::action(Action run) const {
  flag("--json", invocation_->json, "Print one JSON object");
  // `circuit eval` has --phases, for the arguments of complex values.
  flag("--time-phases", invocation_->time_phases,
       "Report the time computing, waiting and on files");
  static std::optional<std::string> precision;
  option("--precision", precision,
         "The type of real numbers; by default what the data and model need")
      .one_of(names_of(Precision{}))
      .each([&invocation = *invocation_](const std::string& typed) {
        invocation.precision = named<Precision>(typed, "--precision");
      });
  Flag(app_->add_option("--seed", invocation_->seed, "Fixes every random choice")).at_least(0);
  app_->callback([run = std::move(run), &invocation = *invocation_] {
    const Report report = invocation.time_phases ? with_timing(run, invocation) : run(invocation);
    if (invocation.world.is_root()) print_report(report, invocation.json);
  });
}

void run_command_line(int argc, char** argv, const Communicator& world,
                      const std::function<void(const Command&)>& add_commands) {
  CLI::App app("Parallel patterns, probabilistic circuits and sparse coding on Kokkos.", "plait");
  app.footer("Under mpirun a command runs distributed. --kokkos-* flags go to Kokkos.");
  app.set_version_flag("--version", PLAIT_VERSION);
  Invocation invocation{.world = world};
  add_commands(Command(app, invocation));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    if (world.is_root()) app.exit(request);
  } catch (const CLI::ParseError& error) {
    fail(error.what(), "; see --help");
  }
}

}  // namespace plait::cli
