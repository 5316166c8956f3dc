#include "cluster/simulated_mpi.hpp"

#include <plait/core/error.hpp>

#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <tuple>

#include "cluster/ranks.hpp"

namespace plait::test {
namespace {

/// MPI's handles are pointers in one library, and integers in another.
template <class Handle>
Handle handle_of(std::intptr_t number) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(number);  // NOLINT(performance-no-int-to-ptr)
  } else {
    return static_cast<Handle>(number);
  }
}

template <class Handle>
std::intptr_t number_of(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::intptr_t>(handle);
  } else {
    return handle;
  }
}

/// One rank's arguments of a collective call.
struct Party {
  void* data = nullptr;
  const void* given = nullptr;
  Index count = 0;
  int colour = 0;
};
using Parties = std::span<const Party>;

struct Meeting {
  std::vector<Party> parties;
  std::vector<std::intptr_t> requests;
};

/// A send or a receive that waits for the other.
struct Half {
  bool sends;
  const void* from;
  void* to;
  int bytes;
  std::intptr_t request;
};

struct Group {
  /// From the number in the world to that in the group.
  std::map<int, int> places;
  /// By place, how many collective calls it has made.
  std::vector<Index> calls = std::vector<Index>(places.size());
  std::map<Index, Meeting> meetings{};
  /// By sender, receiver and tag.
  std::map<std::tuple<int, int, int>, std::deque<Half>> unmatched{};

  int size() const { return static_cast<int>(places.size()); }
  int place() const { return places.at(this_rank()); }
};

std::deque<Group> groups;
/// Whether each request is complete.
std::deque<bool> requests;

Group& group_of(MPI_Comm comm) { return groups.at(number_of(comm)); }

MPI_Comm new_group(const std::vector<int>& members) {
  std::map<int, int> places;
  for (const int member : members) places.emplace(member, static_cast<int>(places.size()));
  groups.push_back({std::move(places)});
  return handle_of<MPI_Comm>(std::ssize(groups) - 1);
}

std::intptr_t new_request() {
  requests.push_back(false);
  return std::ssize(requests) - 1;
}

Index bytes_of(MPI_Datatype type) {
  if (type == MPI_BYTE) return 1;
  return type == MPI_INT || type == MPI_FLOAT ? 4 : 8;
}

/// The last rank to arrive does the work of all.
template <class Finish>
std::intptr_t meet(MPI_Comm comm, const Party& party, Index bytes, const Finish& finish) {
  ++this_cost().collectives;
  this_cost().bytes_moved += bytes;
  Group& group = group_of(comm);
  const int place = group.place();
  const Index call = group.calls[place]++;
  Meeting& meeting = group.meetings[call];
  meeting.parties.resize(group.size());
  meeting.parties[place] = party;
  const std::intptr_t request = meeting.requests.emplace_back(new_request());
  if (std::ssize(meeting.requests) < group.size()) return request;
  for (const Party& other : meeting.parties)
    require(other.count == party.count, "the ranks are in different collective calls");
  finish(Parties(meeting.parties));
  for (const std::intptr_t each : meeting.requests) requests[each] = true;
  group.meetings.erase(call);
  return request;
}

template <class Finish>
int meet_and_wait(MPI_Comm comm, const Party& party, Index bytes, const Finish& finish) {
  const Uncounted uncounted;
  wait_for(requests[meet(comm, party, bytes, finish)]);
  return MPI_SUCCESS;
}

template <class T>
void reduce_as(Parties parties, MPI_Op operation) {
  const auto combine = [&](T a, T b) {
    if (operation == MPI_SUM) return a + b;
    return operation == MPI_MIN ? std::min(a, b) : std::max(a, b);
  };
  const std::span total(static_cast<T*>(parties[0].data), parties[0].count);
  for (const Party& party : parties.subspan(1))
    std::transform(total.begin(), total.end(), static_cast<T*>(party.data), total.begin(), combine);
}

void reduce_to_first(Parties parties, MPI_Datatype type, MPI_Op operation) {
  if (type == MPI_INT) reduce_as<int>(parties, operation);
  if (type == MPI_INT64_T) reduce_as<Index>(parties, operation);
  if (type == MPI_FLOAT) reduce_as<float>(parties, operation);
  if (type == MPI_DOUBLE) reduce_as<double>(parties, operation);
}

void copy_to_all(Parties parties, int root, Index bytes) {
  for (const Party& party : parties) std::memmove(party.data, parties[root].data, bytes);
}

std::byte* at(void* data, Index bytes) { return static_cast<std::byte*>(data) + bytes; }

int split(MPI_Comm comm, int colour, MPI_Comm* part) {
  return meet_and_wait(comm, {.data = part, .colour = colour}, 0, [&](Parties parties) {
    std::map<int, std::vector<int>> members;
    for (const auto& [rank, place] : group_of(comm).places)
      members[parties[place].colour].push_back(rank);
    std::map<int, MPI_Comm> parts;
    for (const auto& [shared, ranks] : members) parts[shared] = new_group(ranks);
    for (const Party& party : parties) *static_cast<MPI_Comm*>(party.data) = parts[party.colour];
  });
}

int post(MPI_Comm comm, int sender, int receiver, int tag, Half half, MPI_Request* request) {
  const Uncounted uncounted;
  this_cost().bytes_moved += half.bytes;
  half.request = new_request();
  *request = handle_of<MPI_Request>(half.request);
  std::deque<Half>& waiting = group_of(comm).unmatched[{sender, receiver, tag}];
  if (waiting.empty() || waiting.front().sends == half.sends) {
    waiting.push_back(half);
    return MPI_SUCCESS;
  }
  const Half& send = half.sends ? half : waiting.front();
  const Half& receive = half.sends ? waiting.front() : half;
  require(send.bytes == receive.bytes, "a message is not of the size that is expected");
  std::memcpy(receive.to, send.from, send.bytes);
  requests[send.request] = requests[receive.request] = true;
  waiting.pop_front();
  if (waiting.empty()) group_of(comm).unmatched.erase({sender, receiver, tag});
  return MPI_SUCCESS;
}

}  // namespace

RankCost simulate(int ranks, const std::function<void(const Communicator&)>& job) {
  groups.clear();
  requests.clear();
  // No handle is 0.
  new_group({});
  new_request();
  std::vector<int> all(ranks);
  std::iota(all.begin(), all.end(), 0);
  MPI_Comm world = new_group(all);
  RankCost most;
  for (const RankCost& cost : run_as_ranks(ranks, [&] { job(Communicator(world)); })) {
    most = {std::max(most.collectives, cost.collectives), std::max(most.messages, cost.messages),
            std::max(most.bytes_moved, cost.bytes_moved),
            std::max(most.bytes_allocated, cost.bytes_allocated),
            std::max(most.seconds, cost.seconds)};
  }
  return most;
}

}  // namespace plait::test

using namespace plait::test;  // NOLINT(google-build-using-namespace)
using plait::Index;

// The calls that a job makes while no rank fails. Its reductions and gathers are all in place.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
int MPI_Comm_rank(MPI_Comm comm, int* rank) {
  *rank = group_of(comm).place();
  return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int* size) {
  *size = group_of(comm).size();
  return MPI_SUCCESS;
}

int MPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler) { return MPI_SUCCESS; }

int MPI_Comm_free(MPI_Comm*) { return MPI_SUCCESS; }

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) { return split(comm, 0, copy); }

int MPI_Comm_split(MPI_Comm comm, int colour, int, MPI_Comm* part) {
  return split(comm, colour, part);
}

/// Each rank has a node to itself.
int MPI_Comm_split_type(MPI_Comm comm, int, int, MPI_Info, MPI_Comm* node) {
  return split(comm, this_rank(), node);
}

int MPI_Barrier(MPI_Comm comm) {
  return meet_and_wait(comm, {}, 0, [](Parties) {});
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  const Index bytes = count * bytes_of(type);
  return meet_and_wait(comm, {.data = data, .count = count}, bytes,
                       [&](Parties parties) { copy_to_all(parties, root, bytes); });
}

int MPI_Iallreduce(const void*, void* data, int count, MPI_Datatype type, MPI_Op operation,
                   MPI_Comm comm, MPI_Request* request) {
  const Uncounted uncounted;
  const Index bytes = count * bytes_of(type);
  *request = handle_of<MPI_Request>(
      meet(comm, {.data = data, .count = count}, bytes, [&](Parties parties) {
        reduce_to_first(parties, type, operation);
        copy_to_all(parties, 0, bytes);
      }));
  return MPI_SUCCESS;
}

int MPI_Allreduce(const void* own, void* data, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(own, data, count, type, operation, comm, &request);
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int MPI_Reduce_scatter(const void*, void* data, const int counts[], MPI_Datatype type,
                       MPI_Op operation, MPI_Comm comm) {
  const Index count = std::accumulate(counts, counts + group_of(comm).size(), Index{0});
  const Index entry = bytes_of(type);
  return meet_and_wait(comm, {.data = data, .count = count}, count * entry, [&](Parties parties) {
    reduce_to_first(parties, type, operation);
    for (Index rank = 0, first = 0; rank < std::ssize(parties); first += counts[rank++])
      std::memmove(parties[rank].data, at(parties[0].data, first * entry), counts[rank] * entry);
  });
}

int MPI_Allgatherv(const void*, int, MPI_Datatype, void* data, const int counts[],
                   const int starts[], MPI_Datatype type, MPI_Comm comm) {
  const Index count = std::accumulate(counts, counts + group_of(comm).size(), Index{0});
  const Index entry = bytes_of(type);
  return meet_and_wait(comm, {.data = data, .count = count}, count * entry, [&](Parties parties) {
    for (Index rank = 1; rank < std::ssize(parties); ++rank) {
      const Index first = starts[rank] * entry;
      std::memcpy(at(parties[0].data, first), at(parties[rank].data, first), counts[rank] * entry);
    }
    copy_to_all(parties, 0, count * entry);
  });
}

int MPI_Alltoall(const void* sent, int count, MPI_Datatype type, void* received, int, MPI_Datatype,
                 MPI_Comm comm) {
  const Index bytes = count * bytes_of(type);
  return meet_and_wait(
      comm, {received, sent, count}, bytes * group_of(comm).size(), [&](Parties parties) {
        for (Index to = 0; to < std::ssize(parties); ++to) {
          for (Index from = 0; from < std::ssize(parties); ++from) {
            std::memcpy(at(parties[to].data, from * bytes),
                        static_cast<const std::byte*>(parties[from].given) + to * bytes, bytes);
          }
        }
      });
}

int MPI_Isend(const void* data, int bytes, MPI_Datatype, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  ++this_cost().messages;
  return post(comm, group_of(comm).place(), peer, tag, {true, data, nullptr, bytes, 0}, request);
}

int MPI_Irecv(void* data, int bytes, MPI_Datatype, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return post(comm, peer, group_of(comm).place(), tag, {false, nullptr, data, bytes, 0}, request);
}

int MPI_Wait(MPI_Request* request, MPI_Status*) {
  const Uncounted uncounted;
  if (*request != MPI_REQUEST_NULL) wait_for(requests[number_of(*request)]);
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request all[], MPI_Status*) {
  for (MPI_Request& request : std::span(all, count)) MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_SUCCESS;
}

// These two let a failure that all ranks share reach its message.
int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  *done = 1;
  return MPI_Wait(request, status);
}

int MPI_Iprobe(int, int, MPI_Comm, int* arrived, MPI_Status*) {
  *arrived = 0;
  return MPI_SUCCESS;
}

int MPI_Testall(int, MPI_Request[], int* done, MPI_Status[]) {
  *done = 0;
  return MPI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
