#include "svm/rounds.hpp"

#include <plait/core/collectives.hpp>
#include <plait/core/detail/instantiate.hpp>
#include <plait/core/memory.hpp>
#include <plait/ml/relaxed.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "row_sets.hpp"
#include "svm/missing_rows.hpp"
#include "svm/updates.hpp"

namespace plait::ml::svm {
namespace {

template <class V>
void upload_to(const Exec& exec, V* target, const std::vector<V>& values) {
  plait::copy(exec, std::span(target, values.size()), values);
  exec.fence();
}

/// An odd number of cache lines, so that one column of many rows spreads over the cache's sets.
Index row_stride_for(Index columns) { return ceil_div(columns, 16) / 2 * 32 + 16; }

/// Finding violators in segments and merging their lists then take about as long.
int segment_size_for(Index variables, int length) {
  const double least = 1 << (team_form ? 10 : 14);
  return static_cast<int>(std::max(least, std::sqrt(static_cast<double>(variables) * length)));
}

/// Enough problems to keep every block of every rank in SMO steps, but only as many as the budget
/// holds with all their kernel rows. Larger problems spend little of their time in those steps.
template <class T>
int workspaces_for(const Exec& exec, ProblemSizes sizes, int capacity, const Communicator& ranks) {
  const auto members = static_cast<double>(sizes.members);
  const double set_entries = capacity * (2.0 * capacity + sizes.row_entries);
  const double entries = members * members + ranks.size() * set_entries;
  const double affordable = ranks.size() * sizes.cache_bytes / (entries * sizeof(T));
  // Tiny problems also share their launches, as many as stay in a processor's cache.
  const double together =
      work_sizes<>.buffer_entries / (2 * members * (members + sizes.row_entries));
  const int wanted =
      concurrent_blocks(exec) * ranks.size() * static_cast<int>(std::clamp(together, 1.0, 8.0));
  const auto most = static_cast<double>(std::min<Index>({sizes.problems, wanted, most_workspaces}));
  return ranks.reduced(static_cast<int>(std::clamp(affordable, 1.0, most)), Reduction::min);
}

}  // namespace

template <class T>
Rounds<T>::Rounds(const Vectors<T>& vectors, const KernelFunction& kernel,
                  const SvmOptions& options, ProblemSizes sizes, const Communicator& ranks)
    : exec_(vectors.squared_norms.exec()),
      options_(options),
      ranks_(ranks),
      groups_(ranks.size() <= 32 ? 1 : static_cast<int>(std::sqrt(ranks.size()))),
      group_(groups_ == 1 ? ranks : ranks.split_in_step(ranks.rank() * groups_ / ranks.size())),
      capacity_(static_cast<int>(
          std::min<Index>(options.working_set * options.relaxed_sets, sizes.members))),
      room_(round_up(std::min(options.working_set, capacity_) + 1, 16)),
      length_(std::clamp(options.working_set * options.relaxed_sets * 7 / 32, 2, capacity_)),
      segment_size_(segment_size_for(sizes.variables, length_)),
      workspaces_(workspaces_for<T>(exec_, sizes, capacity_, ranks)),
      kernel_rows_(kernel, vectors),
      queries_(vectors, workspaces_, capacity_, ranks),
      statuses_(workspaces_),
      parts_(ranks.size()) {
  const Index widest = row_stride_for(ranks.reduced(sizes.variables, Reduction::max));
  const double affordable =
      sizes.cache_bytes / workspaces_ / static_cast<double>(widest * sizeof(T));
  const auto slots = static_cast<Index>(
      std::clamp<double>(affordable, capacity_, static_cast<double>(sizes.members)));
  const Index set_entries = Index{workspaces_} * capacity_;
  const Index joined_entries = ranks.size() > 1 ? set_entries * capacity_ : 0;
  const Index copies =
      Index{ceil_div(workspaces_, ranks.size())} * ceil_div(capacity_, options.working_set);
  require(joined_entries <= simd::largest<int>, "the SVM's working sets hold ", capacity_,
          " variables; expected at most 46340 on several ranks");
  require_memory("the SVM's kernel cache",
                 static_cast<double>(workspaces_ * slots * row_stride_for(sizes.variables) +
                                     joined_entries + copies * room_ * room_) *
                     sizeof(T));
  allocate_workspaces(sizes, slots);

  in_use_.reserve(workspaces_);
  device_problems_ = allocate<Problem>(exec_, "plait::ml::svm_problems", workspaces_);
  const auto lists = [&](Index parts) {
    return allocate<Violator>(exec_, "plait::ml::svm_violators", parts * workspaces_ * 2 * length_);
  };
  segment_violators_ = lists(ceil_div(sizes.variables, segment_size_));
  rank_violators_ = lists(group_.size());
  group_violators_ = lists(groups_);
  violators_ = lists(1);
  missing_rows_ = Vector<int>(exec_, set_entries);
  const std::string label = "plait::ml::svm_working_sets";
  set_variables_ = allocate<double>(exec_, label, Variables::arrays * set_entries);
  outcomes_ = zeros<double>(exec_, label, set_entries + workspaces_);
  joined_kernels_ = allocate<T>(exec_, label, joined_entries);
  places_ = counting(exec_, capacity_);
  submatrices_ = allocate<T>(exec_, label, copies * room_ * room_);
  curvatures_ = allocate<double>(exec_, label, copies);
  part_steps_ = allocate<Index>(exec_, label, copies);
}

template <class T>
void Rounds<T>::allocate_workspaces(ProblemSizes sizes, Index slots) {
  const Index stride = row_stride_for(sizes.variables);
  caches_ = allocate<T>(exec_, "plait::ml::svm_cache", workspaces_, slots * stride);
  // Shrinking makes rows shorter and slots more, but each slot has a member.
  const Index most_slots = std::min(sizes.members, slots * stride / row_stride_for(0));
  const auto reals = [&](const char* name, Index count) {
    return real_buffers_.emplace_back(
        allocate<double>(exec_, text("plait::ml::svm_", name), workspaces_, round_up(count, 16)));
  };
  const auto integers = [&](const char* name, Index count) {
    return integer_buffers_.emplace_back(
        allocate<int>(exec_, text("plait::ml::svm_", name), workspaces_, round_up(count, 16)));
  };
  const auto variables = reals("variables", Variables::arrays * stride);
  const auto members = integers("members", sizes.variables);
  const auto rows = integers("rows", sizes.variables);
  const auto chosen_in = integers("chosen_in", sizes.members);
  const auto slot_after = integers("slot_after", sizes.members);
  const auto member_after = integers("member_after", most_slots);
  const auto used_in = integers("used_in", most_slots);
  const auto deltas = reals("deltas", capacity_);
  constexpr std::array set_lists{&WorkingSet::members,       &WorkingSet::slots,
                                 &WorkingSet::variables,     &WorkingSet::free,
                                 &WorkingSet::missing_rows,  &WorkingSet::missing_slots,
                                 &WorkingSet::changed_slots, &WorkingSet::previous,
                                 &WorkingSet::noted,         &WorkingSet::listed};
  const auto lists = integers("set_lists", std::ssize(set_lists) * capacity_);
  device_statuses_ = allocate<RoundStatus>(exec_, "plait::ml::svm_status", workspaces_);
  upload_to(exec_, device_statuses_.data(), statuses_);
  for (int workspace = 0; workspace < workspaces_; ++workspace) {
    const auto own = [&](const auto& buffer) {
      return buffer.data() + workspace * extent(buffer, 1);
    };
    Problem problem{.variables = Variables::in(own(variables), stride, 0),
                    .members = own(members),
                    .rows = own(rows),
                    .chosen_in = own(chosen_in),
                    .cache = {.start = workspace * extent(caches_, 1),
                              .slot_after = own(slot_after),
                              .member_after = own(member_after),
                              .used_in = own(used_in)},
                    .set = {.deltas = own(deltas)},
                    .status = device_statuses_.data() + workspace};
    for (Index i = 0; i < std::ssize(set_lists); ++i)
      problem.set.*set_lists[i] = own(lists) + i * capacity_;
    problems_.push_back(problem);
  }
}

template <class T>
void Rounds<T>::load(int workspace, const HostProblem& all, const std::vector<int>& active,
                     Index active_count) {
  Problem& problem = problems_[workspace];
  RowCache& cache = problem.cache;
  problem.variables.count = static_cast<int>(active.size());
  problem.member_count = all.member_count;
  cache.stride = row_stride_for(problem.variables.count);
  cache.slots = static_cast<int>(
      ranks_.reduced(std::min(extent(caches_, 1) / cache.stride, active_count), Reduction::min));
  upload_to(exec_, problem.members, picked(all.members, active));
  upload_to(exec_, problem.rows, picked(all.rows, active));
  upload_to(exec_, problem.variables.beta, picked(all.beta, active));
  upload_to(exec_, problem.variables.gradient, picked(all.gradient, active));
  upload_to(exec_, problem.variables.bound, picked(all.bound, active));

  const RoundStatus last = download(exec_, Array<RoundStatus, 1>(problem.status, 1)).front();
  RoundStatus status{};
  status.beta_squares = last.beta_squares;
  status.steps = last.steps;
  upload_to(exec_, problem.status, {status});
  in_use_.clear();
}

template <class T>
void Rounds<T>::clear(int workspace) {
  upload_to(exec_, problems_[workspace].status, {RoundStatus{}});
}

template <class T>
void Rounds<T>::store(int workspace, HostProblem& all, const std::vector<int>& active) const {
  const Variables& variables = problems_[workspace].variables;
  const auto beta = download(exec_, Array<const double, 1>(variables.beta, active.size()));
  const auto gradient = download(exec_, Array<const double, 1>(variables.gradient, active.size()));
  for (std::size_t i = 0; i < active.size(); ++i) {
    all.beta[active[i]] = beta[i];
    all.gradient[active[i]] = gradient[i];
  }
}

template <class T>
void Rounds<T>::use(const std::vector<int>& workspaces) {
  if (workspaces == in_use_) return;
  in_use_ = workspaces;
  upload_to(exec_, device_problems_.data(), picked(problems_, workspaces));
}

template <class T>
int Rounds<T>::most_variables() const {
  int most = 0;
  for (const int workspace : in_use_) most = std::max(most, problems_[workspace].variables.count);
  return most;
}

template <class T>
const Violator* Rounds<T>::find_violators() {
  const Index lists = 2 * std::ssize(in_use_);
  const Index entries = lists * length_;
  const Index scratch_bytes = top_k_room(length_) * Index{sizeof(Violator)};
  const int segments = std::max(1, ceil_div(most_variables(), segment_size_));
  Violator* const own = rank_violators_.data() + group_.rank() * entries;
  for_each_block("plait::ml::svm_violators", exec_, {lists * segments, scratch_bytes},
                 FindViolators{device_problems_.data(), segments, segment_size_, length_,
                               segments > 1 ? segment_violators_.data() : own});
  const auto merge = [&](const MergeViolators& kernel) {
    for_each_block("plait::ml::svm_merge_violators", exec_, {lists, scratch_bytes}, kernel);
  };
  if (segments > 1)
    merge({segment_violators_.data(), segments, Index{segments} * length_, length_, length_, own});
  if (ranks_.size() == 1) return own;

  const int words = static_cast<int>(entries * Index{sizeof(Violator) / sizeof(int)});
  const auto join = [&](const Communicator& ranks, Violator* given, int count, Violator* merged) {
    gather_from_owners(exec_, ranks,
                       Array<int, 1>(reinterpret_cast<int*>(given), Index{words} * count),
                       std::span(parts_).first(ranks.size()));
    merge({given, count, length_, entries, length_, merged});
  };
  Violator* const of_group =
      group_violators_.data() + ranks_.rank() * groups_ / ranks_.size() * entries;
  std::fill(parts_.begin(), parts_.end(), words);
  join(group_, rank_violators_.data(), group_.size(), of_group);
  if (groups_ == 1) return of_group;

  // The first rank of each group speaks for it.
  std::fill(parts_.begin(), parts_.end(), 0);
  for (int group = 0; group < groups_; ++group)
    parts_[ceil_div(group * ranks_.size(), groups_)] = words;
  join(ranks_, group_violators_.data(), groups_, violators_.data());
  return violators_.data();
}

template <class T>
void Rounds<T>::choose(const std::vector<int>& workspaces) {
  use(workspaces);
  for_each_block(
      "plait::ml::svm_choose", exec_, {.blocks = std::ssize(workspaces)},
      ChooseWorkingSet{device_problems_.data(), find_violators(), length_, capacity_,
                       options_.tolerance, options_.max_iterations, set_variables_.data()});
  plait::copy(exec_, statuses_, device_statuses_);
  exec_.fence();
}

template <class T>
void Rounds<T>::step() {
  int width = 0;
  for (const int workspace : in_use_) width = std::max(width, statuses_[workspace].size);
  if (width == 0) return;
  compute_missing_rows();
  solve_sets(width);
  update_gradients();
}

template <class T>
void Rounds<T>::compute_missing_rows() {
  if (team_form && !kernel_rows_.points().samples.is_sparse())
    return compute_missing_rows_together();
  Index count = 0;
  for (const int workspace : in_use_) {
    const int missing = statuses_[workspace].missing;
    plait::copy(exec_, Array<int, 1>(missing_rows_.data() + count, missing),
                Array<int, 1>(problems_[workspace].set.missing_rows, missing));
    count += missing;
  }
  const RowList asked = queries_.fetch(missing_rows_.slice(0, count));

  const auto list = [&](const int* first, Index size) {
    return RowList(exec_, Array<const int, 1>(first, size));
  };
  Index first = 0;
  for (const int workspace : in_use_) {
    const Problem& problem = problems_[workspace];
    const int missing = statuses_[workspace].missing;
    const int columns = problem.variables.count;
    const Matrix<T> cache(exec_, Array<T, 2>(caches_.data() + problem.cache.start,
                                             problem.cache.slots, problem.cache.stride));
    kernel_rows_.compute(queries_.vectors(), asked.slice(first, first + missing),
                         list(problem.rows, columns), cache.slice({0, cache.rows()}, {0, columns}),
                         list(problem.set.missing_slots, missing));
    first += missing;
  }
}

template <class T>
void Rounds<T>::compute_missing_rows_together() {
  if constexpr (team_form) {
    using Compute = ComputeMissingRows<T>;
    Ranges missing;
    Ranges blocks;
    for (const int workspace : in_use_) {
      const int rows = statuses_[workspace].missing;
      missing.add(rows);
      blocks.add(static_cast<int>(
          Compute::tiling_of(rows, problems_[workspace].variables.count).blocks()));
    }
    const Vector<int> rows = missing_rows_.slice(0, missing.total());
    patterns::store("plait::ml::svm_missing_rows", exec_, rows.view(),
                    patterns::generate(rows.size(), MissingRow{device_problems_.data(), missing}));
    const RowList asked = queries_.fetch(rows);

    const auto side = [](const Vectors<T>& vectors) {
      return typename Compute::Side{vectors.samples.dense.data(), vectors.squared_norms.data()};
    };
    const Vectors<T>& points = kernel_rows_.points();
    for_each_block("plait::ml::svm_kernel_rows", exec_, {.blocks = blocks.total()},
                   Compute{device_problems_.data(),
                           missing,
                           blocks,
                           asked.data(),
                           side(queries_.vectors()),
                           side(points),
                           static_cast<int>(points.samples.features),
                           {{}, kernel_rows_.kernel()},
                           caches_.data()});
  }
}

template <class T>
void Rounds<T>::solve_sets(int width) {
  const Index count = std::ssize(in_use_);
  const bool shared = ranks_.size() > 1;
  const WorkingSets<T> sets{device_problems_.data(),
                            capacity_,
                            set_variables_.data(),
                            outcomes_.data(),
                            caches_.data(),
                            shared ? joined_kernels_.data() : nullptr,
                            width,
                            places_.data()};
  const auto parts_of = [&](Index entries_per_set) {
    for (int rank = 0; rank < ranks_.size(); ++rank)
      parts_[rank] =
          static_cast<int>(share_of(count, rank, ranks_.size()).size() * entries_per_set);
    return std::span<const int>(parts_);
  };
  if (shared) {
    // One rank gives each entry and the others zero, so these sums are exact.
    const OfferSetKernels<T> offer{sets};
    for_each_block("plait::ml::svm_set_kernels", exec_,
                   {count * offer.blocks_per_set(), width * Index{sizeof(int)}}, offer);
    all_reduce(exec_, ranks_,
               Array<double, 1>(sets.variables, count * Variables::arrays * capacity_));
    sum_to_owners(exec_, ranks_, Array<T, 1>(sets.joined, count * width * width),
                  parts_of(Index{width} * width));
  }

  const Interval own = ranks_.share_of(count);
  const SolveParts<T> body{sets,
                           static_cast<int>(own.begin),
                           ceil_div(width, options_.working_set),
                           options_.working_set,
                           room_,
                           options_.tolerance,
                           options_.max_iterations,
                           submatrices_.data(),
                           curvatures_.data(),
                           part_steps_.data()};
  relaxed_step("plait::ml::svm_smo", exec_,
               {.copies = body.copies,
                .scratch_bytes = body.scratch_bytes(),
                .groups = static_cast<int>(own.size()),
                .multiplies = false},
               body);
  gather_from_owners(exec_, ranks_, Array<double, 1>(sets.outcomes, count * (capacity_ + 1)),
                     parts_of(capacity_ + 1));
  for_each_block("plait::ml::svm_adopt", exec_, {.blocks = count}, AdoptOutcomes<T>{sets});
}

template <class T>
void Rounds<T>::update_gradients() {
  const int blocks = ceil_div(most_variables(), UpdateGradient<T>::columns_together);
  for_each_block("plait::ml::svm_gradient", exec_, {.blocks = blocks * std::ssize(in_use_)},
                 UpdateGradient<T>{device_problems_.data(), caches_.data(), blocks});
}

template <class T>
void Rounds<T>::subtract_rows(int workspace, const std::vector<int>& rows,
                              const std::vector<double>& beta) {
  const Problem& problem = problems_[workspace];
  const auto count = static_cast<int>(rows.size());
  use({workspace});
  upload_to(exec_, problem.set.missing_rows, rows);
  upload_to(exec_, problem.set.deltas, beta);
  for (int* slots : {problem.set.missing_slots, problem.set.changed_slots})
    plait::copy(exec_, Array<int, 1>(slots, count), Array<int, 1>(places_.data(), count));
  upload_to(exec_, &problem.status->changed, {count});
  statuses_[workspace].missing = count;
  compute_missing_rows();
  update_gradients();
}

PLAIT_INSTANTIATE_CLASS(Rounds);

}  // namespace plait::ml::svm
