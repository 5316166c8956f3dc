#include "session.hpp"

NB_MODULE(_core, core) {  // NOLINT(performance-unnecessary-value-param)
  using namespace plait::python;
  core.doc() = "The compiled part of Plait. Its names are private; _core.pyi lists them.";
  // A notebook's last results outlive the interpreter, and are no fault.
  nb::set_leak_warnings(false);
  bind_session(core);
  bind_files(core);
  bind_pictures(core);
  bind_ml(core);
  bind_beliefs(core);
  bind_structures(core);
  bind_circuits(core);
  bind_neuro(core);
}
