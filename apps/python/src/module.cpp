#include "session.hpp"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace plait::python;
  module.doc() = "The compiled part of Plait. Its names are private; _core.pyi lists them.";
  // A notebook's last results outlive the interpreter, and are no fault.
  nb::set_leak_warnings(false);
  bind_session(module);
  bind_files(module);
  bind_ml(module);
  bind_beliefs(module);
  bind_structures(module);
  bind_circuits(module);
  bind_neuro(module);
}
