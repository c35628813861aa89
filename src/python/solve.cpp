#include "python/solve.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "pairsum/solve.hpp"
#include "python/array.hpp"
#include "python/settings.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

/// `alpha` is on the host.
Solution run_solve(Session& session, const Matrix& points, const Matrix& values,
                   const SolveOptions& system, const Settings& settings, const Matrix& alpha) {
  const Options options = options_for(session, settings);
  Solution solution;
  session.run([&](const Context& context) {
    solution = solve(context, points.view, values.view, system, options);
    std::ranges::copy(solution.alpha, alpha.room<double>());
  });
  return solution;
}

}  // namespace

void define_solve(nb::module_& module) {
  nb::enum_<Preconditioner>(module, "Preconditioner")
      .value("auto", Preconditioner::automatic)
      .value("none", Preconditioner::none)
      .value("low-rank", Preconditioner::low_rank)
      .value("sparse", Preconditioner::sparse);
  nb::class_<SolveOptions>(module, "SolveOptions")
      .def(nb::init<double, double, std::int64_t, Preconditioner, std::int64_t, std::int64_t>());
  nb::class_<Solution>(module, "Solution")
      .def_ro("converged", &Solution::converged)
      .def_ro("advice", &Solution::advice)
      .def_ro("iterations", &Solution::iterations)
      .def_ro("residual", &Solution::residual)
      .def_ro("preconditioner", &Solution::preconditioner)
      .def_ro("rank", &Solution::rank)
      .def_ro("neighbours", &Solution::neighbours)
      .def_prop_ro("bandwidth", [](const Solution& found) { return found.report.bandwidth; });
  module.def("solve", run_solve);
}

}  // namespace pairsum::python
