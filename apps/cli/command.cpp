#include "command.hpp"

#include <plait/core/error.hpp>
#include <plait/core/io/source.hpp>
#include <plait/core/timing.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <iostream>

#include "report.hpp"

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

/// Such as `--no-shuffle` for one that is on unless the user says otherwise.
void add_switches(CLI::App& app, const Option& option, const Option::Setter& set) {
  const std::string name = spelled(option.keyword()).substr(2);
  const auto usual = option.get();
  const bool is_on = usual && std::get<bool>(*usual);
  CLI::Option* const on = is_on ? nullptr
                                : app.add_flag_callback(
                                      "--" + name, [set] { set(true); }, option.help());
  if (usual && !is_on) return;
  std::string help = option.help();
  help.front() = static_cast<char>(std::tolower(help.front()));
  CLI::Option* const off = app.add_flag_callback(
      "--no-" + name, [set] { set(false); }, "Do not " + help);
  if (on != nullptr) off->excludes(on);
}

template <class Typed>
CLI::Option* add_valued(CLI::App& app, const Option& option, const Option::Setter& set) {
  return app.add_option_function<Typed>(
      spelled(option.keyword()), [set](const Typed& value) { set(value); }, option.help());
}

void add_flag_for(CLI::App& app, const Option& option, const Option::Setter& set) {
  using Type = Option::Type;
  const bool chooses = !option.choices().empty();
  if (option.type() == Type::flag && !chooses) return add_switches(app, option, set);
  CLI::Option* const added = option.type() == Type::whole  ? add_valued<Index>(app, option, set)
                             : option.type() == Type::real ? add_valued<double>(app, option, set)
                             : option.type() == Type::wholes
                                 ? add_valued<Shape>(app, option, set)->delimiter(',')
                                 : add_valued<std::string>(app, option, set);
  if (chooses) added->check(CLI::IsMember(option.choices()));
  if (const auto usual = option.get(); usual && !std::holds_alternative<bool>(*usual))
    added->default_str(io::setting_text(*usual));
}

Report with_timing(const Command::Action& run, const Invocation& invocation) {
  Report report;
  const std::string timing =
      timing_of(invocation.world, [&](Phases& /*own*/) { report = run(invocation); });
  report["timing"] = Report::parse(timing);
  return report;
}

}  // namespace

Flag Flag::required() const {
  if (option_ != nullptr) option_->required()->default_str("");
  return *this;
}

Flag Flag::one_of(const std::vector<std::string>& choices) const {
  if (option_ != nullptr) option_->check(CLI::IsMember(choices));
  return *this;
}

Flag Flag::at_least(double lowest) const {
  if (option_ != nullptr)
    option_->check(
        number_check(text("of at least ", lowest), [=](double value) { return value >= lowest; }));
  return *this;
}

Flag Flag::above(double bound) const {
  if (option_ != nullptr)
    option_->check(
        number_check(text("above ", bound), [=](double value) { return value > bound; }));
  return *this;
}

Flag Flag::each(const std::function<void(const std::string&)>& visit) const {
  if (option_ != nullptr) option_->each(visit);
  return *this;
}

std::string Flag::name() const { return option_ != nullptr ? option_->get_name() : ""; }

bool Flag::given() const { return option_ != nullptr && option_->count() > 0; }

Command Command::add(const std::string& name, const std::string& description) const {
  if (app_ == nullptr) return *this;
  CLI::App* const added = app_->require_subcommand(1)->add_subcommand(name, description);
  const bool is_typed = std::ranges::find(invocation_->words, name) != invocation_->words.end();
  return {is_typed ? added : nullptr, *invocation_};
}

template <class T>
Flag Command::option(const std::string& name, T& value, const std::string& description) const {
  if (app_ == nullptr) return Flag(nullptr);
  if constexpr (std::is_same_v<T, io::Source> || std::is_same_v<T, io::Sink>) {
    return Flag(app_->add_option_function<std::string>(
        name, [&value](const std::string& path) { value = path; }, description));
  } else {
    CLI::Option* added = app_->add_option(name, value, description)->capture_default_str();
    if constexpr (is_list<T>) {
      added->delimiter(',');
      if (value.empty()) added->default_str("");
    }
    return Flag(added);
  }
}

using Text = const std::string&;
template Flag Command::option(Text, std::string&, Text) const;
template Flag Command::option(Text, io::Source&, Text) const;
template Flag Command::option(Text, io::Sink&, Text) const;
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
  return Flag(app_ == nullptr ? nullptr : app_->add_flag(name, value, description));
}

std::shared_ptr<const io::Settings> Command::options(const OptionList& list) const {
  const auto given = std::make_shared<io::Settings>();
  if (app_ == nullptr) return given;
  for (const Option& option : list) {
    const auto set = [option, given](const io::Setting& value) {
      option.set(value);
      (*given)[option.keyword()] = value;
    };
    if (option.keyword() == "seed") {
      invocation_->seeded.emplace_back(set);
    } else if (option.is_offered()) {
      add_flag_for(*app_, option, set);
    }
  }
  return given;
}

void Command::action(Action run) const {
  if (app_ == nullptr) return;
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
    for (const auto& set : invocation.seeded) set(static_cast<Index>(invocation.seed));
    const Report report = invocation.time_phases ? with_timing(run, invocation) : run(invocation);
    if (invocation.world.is_root()) print_report(report, invocation.json);
  });
}

void run_command_line(int argc, char** argv, const Communicator& world,
                      const std::function<void(const Command&)>& add_commands) {
  CLI::App app("Parallel patterns, probabilistic circuits and sparse coding on Kokkos.", "plait");
  app.footer("Under mpirun a command runs distributed. --kokkos-* flags go to Kokkos.");
  app.set_version_flag("--version", PLAIT_VERSION);
  set_caller(Caller::command);
  Invocation invocation{.world = world, .words = {argv, argv + argc}};
  add_commands(Command(&app, invocation));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    if (world.is_root()) app.exit(request);
  } catch (const CLI::ParseError& error) {
    fail(error.what(), "; see --help");
  }
}

}  // namespace plait::cli
