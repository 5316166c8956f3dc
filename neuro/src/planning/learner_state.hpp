#pragma once

#include "planning/plasticity.hpp"

namespace plait::neuro::detail {

/// What the learners keep in a checkpoint.
template <class T>
void list_plasticity(const Fields& fields, Plasticity<T>& plasticity) {
  Dynamics<T>& dynamics = *plasticity.dynamics();
  const Tiling& tiling = dynamics.tiling();
  Index updates = plasticity.updates();
  fields.value("updates", updates);
  plasticity.set_updates(updates);
  for (std::size_t l = 0; l < plasticity.synapses().size(); ++l) {
    const auto& own = plasticity.synapses()[l];
    const std::string layer = text("layers/", l, '/');
    const Shape atoms = shape_of(own.dictionary);
    fields.in_place(layer + "dictionary", own.dictionary);
    fields.in_place(layer + "velocity",
                    reshape(own.velocity, atoms[0], atoms[1], atoms[2], atoms[3]));
    fields.in_place(layer + "silent_updates", own.silent_updates);
    if (!fields.has(layer + "potentials", dynamics.carries_potentials())) continue;
    const BatchShape code = tiling.layers[l].code;
    const Rectangle& sites = tiling.layers[l].sites;
    const Shape held{tiling.samples.size(), sites.rows.size(), sites.columns.size(), code.channels};
    for (int copy = 0; copy < dynamics.muggle().copies(); ++copy) {
      T* const own = dynamics.layers()[l].potentials.data() + copy * entry_count(held);
      fields.in_place(layer + (copy == 0 ? "potentials" : "muggle_potentials"),
                      Array<T, 4>(own, held[0], held[1], held[2], held[3]),
                      {{code.samples, code.rows, code.columns, code.channels},
                       {tiling.samples.begin, sites.rows.begin, sites.columns.begin, 0}});
    }
    if (fields.is_reading()) dynamics.adopt_potentials();
  }
  if (fields.is_reading()) dynamics.reload_dictionaries(fields.exec());
}

}  // namespace plait::neuro::detail
