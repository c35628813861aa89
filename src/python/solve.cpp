#include "python/solve.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "pairsum/solve.hpp"
#include "python/array.hpp"
#include "python/settings.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

/// `result` is on the host. It takes the variances if there are targets, and otherwise alpha.
Solution run_solve(Session& session, const Matrix& points, const Matrix& values,
                   const Matrix* targets, SolveOptions system, const Settings& settings,
                   const Matrix& result) {
  if (targets != nullptr) system.variance_targets = targets->view;
  return compute(session, settings, [&](const Context& context, const Options& options) {
    Solution solution = solve(context, points.view, values.view, system, options);
    std::ranges::copy(targets != nullptr ? solution.variances : solution.alpha,
                      result.room<double>());
    return solution;
  });
}

}  // namespace

void define_solve(nb::module_& module) {
  nb::enum_<Preconditioner>(module, "Preconditioner")
      .value("auto", Preconditioner::automatic)
      .value("none", Preconditioner::none)
      .value("low-rank", Preconditioner::low_rank)
      .value("sparse", Preconditioner::sparse);
  nb::class_<SolveOptions>(module, "SolveOptions")
      .def(nb::init<double, double, std::int64_t, Preconditioner, std::int64_t, std::int64_t,
                    std::vector<double>, std::vector<double>, bool>())
      .def_rw("likelihood", &SolveOptions::likelihood)
      .def_rw("variance_tolerance", &SolveOptions::variance_tolerance);
  nb::class_<Solution>(module, "Solution")
      .def_ro("converged", &Solution::converged)
      .def_ro("advice", &Solution::advice)
      .def_ro("iterations", &Solution::iterations)
      .def_ro("residual", &Solution::residual)
      .def_ro("preconditioner", &Solution::preconditioner)
      .def_ro("rank", &Solution::rank)
      .def_ro("neighbours", &Solution::neighbours)
      .def_ro("ridge", &Solution::ridge)
      .def_ro("mean", &Solution::mean)
      .def_ro("signal_variance", &Solution::signal_variance)
      .def_ro("log_likelihood", &Solution::log_likelihood)
      .def_ro("log_likelihood_error", &Solution::log_likelihood_error)
      .def_prop_ro("bandwidth", [](const Solution& found) { return found.report.bandwidth; });
  const auto value = nb::arg();
  module.def("solve", run_solve, value, value, value, nb::arg().none(), value, value, value);
}

}  // namespace pairsum::python
