// The hook and its settings, which Python uses as tf_int64._runtime. It needs the hook's library
// for the running build of TensorFlow to be loaded first.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>

#include "plans/rules.h"
#include "runtime/runtime.h"

namespace py = pybind11;
using namespace tf_int64;

PYBIND11_MODULE(_hook_bindings, module) {
  py::class_<Event>(module, "Event")
      .def_readonly("op", &Event::op)
      .def_readonly("kind", &Event::kind)
      .def_readonly("cuts", &Event::cuts);
  module.def("install_hook", InstallHook);
  module.def("self_test", SelfTest);
  module.def("set_hooked", SetHooked);
  module.def("log_large_calls", LogLargeCalls);
  using Sides = std::optional<Shape>;
  py::class_<Sketch::Value>(module, "Value")
      .def(py::init<Sides, int, std::optional<std::string>, Sides, bool>());
  using Values = std::vector<Sketch::Value>;
  py::class_<Sketch>(module, "Sketch").def(py::init<std::string, Values, Values, bool>());
  py::class_<Forecast>(module, "Forecast")
      .def_readonly("kind", &Forecast::kind)
      .def_readonly("reason", &Forecast::reason)
      .def_readonly("scratch_bytes", &Forecast::scratch_bytes);
  module.def("shapes_of_outputs", ShapesOfOutputs);
  module.def("foresee", Foresee);
  module.def("meet_shape", MeetShape);
  module.def("judge_count", JudgeCount);
  module.def("split_at", SplitAt);
  module.def("exempt", Exempt);
  module.def("use_patched_kernels", UsePatchedKernels);
  // One byte. Each call of a `tf.function` reads it, and a function of ours would take far longer.
  module.attr("knows_counts") = py::memoryview::from_memory(KnowsCountsByte(), 1);
  module.def("is_count", IsCount);
  module.def("forget_counts", ForgetCounts);
  module.def("start_trace", StartTrace);
  module.def("take_trace", TakeTrace);
  module.def("drop_first_piece", DropFirstPiece);
  module.def("kinds", [] {
    std::map<std::string_view, std::string_view> kinds;
    for (const auto& [op, rule] : Rules()) {
      if (rule.kind != "guard") kinds[op] = rule.kind;
    }
    return kinds;
  });
}
