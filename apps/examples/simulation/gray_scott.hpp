// A simulation that knows nothing of Plait: Gray and Scott's reaction and diffusion on a torus,
// whose rows are divided over the ranks.
#pragma once

#include <Kokkos_Core.hpp>

#include <mpi.h>

struct GrayScott {
  static constexpr int side = 95;
  using Field = Kokkos::View<float** [2]>;

  int rank = 0;
  int ranks = 1;
  /// This rank's rows.
  int first = 0;
  int last = side;
  /// [x, y, the two substances], with one ghost cell on every side.
  Field field;
  Field next;

  GrayScott() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    first = side * rank / ranks;
    last = side * (rank + 1) / ranks;
    field = Field("field", last - first + 2, side + 2);
    next = Field("next", last - first + 2, side + 2);
    const auto start = Kokkos::create_mirror_view(field);
    for (int x = first; x < last; ++x) {
      for (int y = 0; y < side; ++y) {
        const bool is_seed = (x / 6 * 7 + y / 6 * 3) % 11 == 0;
        start(x - first + 1, y + 1, 0) = is_seed ? 0.5F : 1;
        start(x - first + 1, y + 1, 1) = is_seed ? 0.25F : 0;
      }
    }
    Kokkos::deep_copy(field, start);
  }

  void fill_ghosts() const {
    const Kokkos::View<float** [2], Kokkos::LayoutRight, Kokkos::HostSpace> host(
        "rows", field.extent(0), side + 2);
    const auto mirror = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), field);
    Kokkos::deep_copy(host, mirror);
    const auto pass = [&](int from, int to, int way) {
      MPI_Sendrecv(&host(from, 0, 0), 2 * (side + 2), MPI_FLOAT, (rank + ranks + way) % ranks, 0,
                   &host(to, 0, 0), 2 * (side + 2), MPI_FLOAT, (rank + ranks - way) % ranks, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    pass(last - first, 0, 1);
    pass(1, last - first + 1, -1);
    for (int x = 1; x <= last - first; ++x) {
      for (int c = 0; c < 2; ++c) {
        host(x, 0, c) = host(x, side, c);
        host(x, side + 1, c) = host(x, 1, c);
      }
    }
    Kokkos::deep_copy(mirror, host);
    Kokkos::deep_copy(field, mirror);
  }

  void advance(int steps) {
    for (int step = 0; step < steps; ++step) {
      fill_ghosts();
      const Field a = field;
      const Field b = next;
      const Kokkos::MDRangePolicy<Kokkos::Rank<2>> cells({1, 1}, {last - first + 1, side + 1});
      Kokkos::parallel_for(
          "gray_scott", cells, KOKKOS_LAMBDA(int x, int y) {
            const auto laplacian = [&](int c) {
              return a(x - 1, y, c) + a(x + 1, y, c) + a(x, y - 1, c) + a(x, y + 1, c) -
                     4 * a(x, y, c);
            };
            const float u = a(x, y, 0);
            const float v = a(x, y, 1);
            b(x, y, 0) = u + 0.16F * laplacian(0) - u * v * v + 0.035F * (1 - u);
            b(x, y, 1) = v + 0.08F * laplacian(1) + u * v * v - 0.095F * v;
          });
      Kokkos::deep_copy(field, next);
    }
  }

  /// A fault to find: one cell of the first rank gets a value that does not go with its other one.
  void corrupt() const {
    if (rank != 0) return;
    Kokkos::deep_copy(Kokkos::subview(field, 5, 5, 0), 0.9F);
    Kokkos::deep_copy(Kokkos::subview(field, 5, 5, 1), 0.3F);
  }
};
