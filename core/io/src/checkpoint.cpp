#include <plait/core/checkpoint.hpp>

#include <plait/core/io/output.hpp>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <optional>
#include <utility>

#include "writer_lock.hpp"

namespace plait {
namespace {

/// Ordered by strength.
enum Request : int { carry_on, save_now, save_and_stop };

/// Turns signals into requests while it lives. A signal belongs to the process, so the request
/// does.
class SignalWatch {
 public:
  SignalWatch() {
    struct sigaction action {};
    action.sa_handler = note;
    for (std::size_t i = 0; i < watched.size(); ++i) {
      // A second Ctrl-C ends the process at once.
      action.sa_flags = SA_RESTART | (watched[i] == SIGINT ? static_cast<int>(SA_RESETHAND) : 0);
      sigaction(watched[i], &action, &previous_[i]);
    }
  }
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch() {
    for (std::size_t i = 0; i < watched.size(); ++i) {
      // A request to save that comes just after the last step must not kill the run.
      if (watched[i] == SIGUSR1 && previous_[i].sa_handler == SIG_DFL) continue;
      sigaction(watched[i], &previous_[i], nullptr);
    }
    take();
  }

  static int take() {
    const bool save = save_asked.exchange(false);
    if (stop_asked.exchange(false)) return save_and_stop;
    return save ? save_now : carry_on;
  }

 private:
  static void note(int signal) { (signal == SIGUSR1 ? save_asked : stop_asked) = true; }

  static constexpr std::array watched{SIGTERM, SIGINT, SIGUSR1};
  static inline std::atomic<bool> save_asked;
  static inline std::atomic<bool> stop_asked;
  std::array<struct sigaction, watched.size()> previous_{};
};

void require_same_settings(const std::string& path, io::Settings stored,
                           const io::Settings& present, const io::Settings& defaults) {
  for (const auto& setting : defaults) {
    if (present.contains(setting.first)) stored.insert(setting);
  }
  const auto text_in = [](const io::Settings& settings, const std::string& name) {
    const auto found = settings.find(name);
    return found == settings.end() ? std::string("unset") : io::setting_text(found->second);
  };
  for (const io::Settings* settings : {&present, &std::as_const(stored)}) {
    for (const auto& setting : *settings) {
      const bool optional = setting.first == data_checksum || setting.first == start_checksum;
      if (optional && !(stored.contains(setting.first) && present.contains(setting.first)))
        continue;
      const std::string then = text_in(stored, setting.first);
      const std::string now = text_in(present, setting.first);
      require(then == now, path, ": the checkpoint has ", setting.first, " ", then,
              " and this run ", now, "; use its settings, another checkpoint file, or ",
              spelled("restart", "checkpoint.restart"));
    }
  }
}

}  // namespace

struct Checkpointer::State {
  CheckpointOptions options;
  RunIdentity identity;
  Communicator ranks;
  std::optional<SignalWatch> signals;
  Stopwatch since_save;
  Index saved_step = -1;
  /// How many ranks ask for each Request.
  std::array<double, 3> votes{};
  Pending voting;
  std::optional<io::WriterLock> lock;

  void save(Index step, const Visit& fill) {
    if (step == saved_step) return;
    ranks.fail_together([&] {
      const PhaseTimer timer(ranks.log(), Phase::io);
      const auto fill_with_step = [&](const io::Group& file) {
        file.set("step", step);
        fill(file);
      };
      if (identity.layout == StateLayout::replicated) {
        io::write_stored(options.path, identity.kind, identity.settings, fill_with_step, ranks);
      } else {
        auto file = io::StoredFile::create(options.path, identity.kind, identity.settings, ranks);
        fill_with_step(file);
        file.commit();
      }
    });
    saved_step = step;
    since_save = {};
  }

  Index load(const Communicator& readers, const Visit& visit) const {
    const auto file = io::StoredFile::open(options.path, identity.kind, readers);
    io::Settings but_the_start = identity.settings;
    but_the_start.erase(start_checksum);
    require_same_settings(options.path, file.settings(), but_the_start, identity.defaults);
    const auto step = file.get<Index>("step");
    require(step >= 0, options.path, ": the step is ", step, "; expected at least 0");
    visit(file);
    if (!identity.started_from_result || !identity.started_from_result())
      require_same_settings(options.path, file.settings(), identity.settings, identity.defaults);
    return step;
  }

  int strongest_vote() const {
    if (votes[save_and_stop] > 0) return save_and_stop;
    return votes[save_now] > 0 ? save_now : carry_on;
  }

  int own_request() const {
    const int signalled = signals ? SignalWatch::take() : carry_on;
    const bool late = options.every_seconds > 0 && since_save.seconds() >= options.every_seconds;
    return std::max<int>(signalled, late ? save_now : carry_on);
  }
};

Checkpointer::Checkpointer(const CheckpointOptions& options, const RunIdentity& identity,
                           const Communicator& ranks) {
  if (options.path.empty()) return;
  ranks.fail_together([&] {
    check(options);
    if (ranks.is_root()) io::require_writable(options.path);
    state_.reset(new State{options, identity, ranks});
    if (ranks.is_root()) state_->lock.emplace(options.path);
  });
  if (state_->options.on_signals) state_->signals.emplace();
}

Checkpointer::~Checkpointer() = default;

Index Checkpointer::resume(const Visit& load) {
  if (!state_ || state_->options.restart) return 0;
  State& state = *state_;
  std::error_code ignored;
  bool found = std::filesystem::exists(state.options.path, ignored);
  state.ranks.broadcast(std::span(&found, 1));
  if (!found) return 0;
  const PhaseTimer timer(state.ranks.log(), Phase::io);
  state.saved_step = state.ranks.fail_together([&] {
    return state.load(
        state.identity.layout == StateLayout::replicated ? Communicator() : state.ranks, load);
  });
  state.since_save = {};
  return state.saved_step;
}

void Checkpointer::after_step(Index steps_done, const Visit& save) {
  if (!state_) return;
  State& state = *state_;
  state.voting.wait();
  const int request = state.ranks.size() == 1 ? state.own_request() : state.strongest_vote();
  const Index every = state.options.every_steps;
  if (request != carry_on || (every > 0 && steps_done % every == 0)) state.save(steps_done, save);
  if (request == save_and_stop) {
    throw Interrupted(text("stopped by a signal after step ", steps_done,
                           "; the same command resumes from ", state.options.path),
                      state.options.stop_status);
  }
  if (state.ranks.size() > 1) {
    state.votes = {};
    state.votes[state.own_request()] = 1;
    state.voting = state.ranks.start_all_reduce(std::span<double>(state.votes));
  }
}

void Checkpointer::finish(Index steps_done, const Visit& save) {
  if (!state_) return;
  state_->voting.wait();
  // A run shorter than the checkpoint it resumed holds the checkpoint's state, not its own step's.
  if (steps_done > state_->saved_step) state_->save(steps_done, save);
}

}  // namespace plait
