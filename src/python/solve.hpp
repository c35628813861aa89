// The binding of the solver.
#pragma once

#include <nanobind/nanobind.h>

namespace pairsum::python {

void define_solve(nanobind::module_& module);

}  // namespace pairsum::python
