// pairsum._core: the library's calls, one for one. The package's Python files give them their form.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "comm/mpi/mpi.hpp"
#include "core/remedy.hpp"
#include "core/shared_library.hpp"
#include "cuda/cuda.hpp"
#include "engine/engine.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"
#include "pairsum/operator.hpp"
#include "python/array.hpp"
#include "python/neighbours.hpp"
#include "python/session.hpp"
#include "python/settings.hpp"
#include "python/solve.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

using Codes = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Labels labels_of(const Codes& codes) { return {codes.data(), codes.size()}; }

std::string as_keyword(std::string_view name, std::string_view value) {
  constexpr std::array kWithoutKeyword{"backend",   "distribution", "kernel", "memory-limit",
                                       "share-gpu", "symmetry",     "timeout"};
  if (std::ranges::count(kWithoutKeyword, name) > 0) return {};
  std::string keyword(name);
  std::ranges::replace(keyword, '-', '_');
  const std::string quote =
      value.find_first_not_of("0123456789") == std::string_view::npos ? "" : "\"";
  return keyword.append("=" + quote).append(value).append(quote);
}

void log_message(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("logging").attr("getLogger")("pairsum").attr("warning")("%s", message);
}

/// A rank that names its GPU and one that leaves the choice open must agree on the back end.
void open_session(Session* session, std::optional<int> gpu, std::optional<int> communicator,
                  const std::string& devices, bool share_gpu) {
  new (session) Session(communicator, {.device = gpu.value_or(-1),
                                       .share_gpu = share_gpu,
                                       .on_message = log_message,
                                       .devices = devices});
}

bool has_cuda() { return !cuda::library_versions().empty(); }

/// `binding` is mpi4py's compiled module. False also when that started another MPI library than the
/// one linked here.
bool join_mpi(const std::string& binding) { return comm::mpi({.file = binding}).running(); }

class SessionPoints {
 public:
  SessionPoints(Session& session, Matrix matrix) : matrix_(std::move(matrix)), points_(session) {
    points_.make(matrix_.view, Points::Hold::borrow);
    points_.use([&](Points& points) { matrix_.view = points.view(); });
  }

  [[nodiscard]] Matrix matrix(const std::string& name) const {
    Matrix named = matrix_;
    named.view.name = name;
    return named;
  }

 private:
  Matrix matrix_;
  Owned<Points> points_;
};

class SessionOperator {
 public:
  SessionOperator(Session& session, const Matrix& points, const Matrix* targets,
                  const Settings& settings)
      : operator_(session) {
    const Options options = options_for(session, settings);
    if (targets == nullptr) {
      operator_.make(points.view, options);
    } else {
      operator_.make(targets->view, points.view, options);
    }
  }

  void apply(const Matrix& alpha, bool logs, const Matrix& y, const Matrix* gradient) {
    operator_.use([&](Operator& op) {
      if (gradient == nullptr && logs) {
        op.apply_log(alpha.view, y.output());
      } else if (gradient == nullptr) {
        op.apply(alpha.view, y.output());
      } else if (logs) {
        op.apply_log_with_gradient(alpha.view, y.output(), gradient->output());
      } else {
        op.apply_with_gradient(alpha.view, y.output(), gradient->output());
      }
    });
  }

  void transpose() {
    operator_.use([](Operator& op) { op = op.transposed(); });
  }

  Bandwidth bandwidth() {
    Bandwidth found;
    operator_.use([&](Operator& op) { found = op.report().bandwidth; });
    return found;
  }

 private:
  Owned<Operator> operator_;
};

using Samples = nb::ndarray<double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// The samples go to their own array, since a list of them would be slow.
Silhouette run_silhouette(Session& session, const Matrix& points, const Codes& labels,
                          const Codes& within, Between between, const Settings& settings,
                          const Samples& samples) {
  return compute(session, settings, [&](const Context& context, const Options& options) {
    const Labels only = labels_of(labels);
    Silhouette result = std::move(
        silhouettes(context, points.view, {&only, 1}, {labels_of(within), between}, options)[0]);
    std::ranges::copy(result.samples, samples.data());
    return result;
  });
}

/// `rest` is the labels, or the second sample.
template <class Rest>
Energy run_energy(Session& session, const Matrix& points, const Rest& rest,
                  const Settings& settings, const EnergyOptions& test) {
  return compute(session, settings, [&](const Context& context, const Options& options) {
    if constexpr (std::is_same_v<Rest, Codes>) {
      return energy(context, points.view, labels_of(rest), test, options);
    } else {
      return energy(context, points.view, rest.view, test, options);
    }
  });
}

std::vector<std::int64_t> run_medoid(Session& session, const Matrix& points, const Codes& labels,
                                     const Settings& settings) {
  return compute(session, settings, [&](const Context& context, const Options& options) {
    return medoid(context, points.view, labels_of(labels), options).indices;
  });
}

void translate_error(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const InputError& bad_input) {
    PyErr_SetString(PyExc_ValueError, bad_input.what());
  } catch (const Stopped&) {
    PyErr_SetString(PyExc_KeyboardInterrupt, "another rank was interrupted");
  } catch (const Error& failure) {
    PyErr_SetString(PyExc_RuntimeError, failure.what());
  }
}

void define_statistics(nb::module_& module) {
  nb::enum_<Between>(module, "Between")
      .value("nearest", Between::nearest)
      .value("others", Between::others);
  nb::class_<Silhouette>(module, "Silhouette")
      .def_ro("score", &Silhouette::score)
      .def_ro("group_scores", &Silhouette::group_scores)
      .def_ro("part_scores", &Silhouette::part_scores)
      .def_ro("mixing", &Silhouette::mixing)
      .def_prop_ro("sizes", [](const Silhouette& result) { return result.groups.sizes; })
      .def_prop_ro("part_sizes", [](const Silhouette& result) { return result.parts.sizes; });

  nb::enum_<Correction>(module, "Correction")
      .value("benjamini-hochberg", Correction::benjamini_hochberg)
      .value("holm-sidak", Correction::holm_sidak);
  nb::class_<EnergyOptions>(module, "EnergyOptions")
      .def(nb::init<>())
      .def_rw("unbiased", &EnergyOptions::unbiased)
      .def_rw("permutations", &EnergyOptions::permutations)
      .def_rw("seed", &EnergyOptions::seed)
      .def_rw("control", &EnergyOptions::control)
      .def_rw("correction", &EnergyOptions::correction);
  nb::class_<Comparison>(module, "Comparison")
      .def_ro("first", &Comparison::first)
      .def_ro("second", &Comparison::second)
      .def_ro("statistic", &Comparison::statistic)
      .def_ro("edist", &Comparison::edist)
      .def_ro("p_value", &Comparison::p_value)
      .def_ro("q_value", &Comparison::q_value);
  nb::class_<Energy>(module, "Energy")
      .def_ro("comparisons", &Energy::comparisons)
      .def_prop_ro("sizes", [](const Energy& result) { return result.groups.sizes; })
      .def_prop_ro("bandwidth", [](const Energy& result) { return result.report.bandwidth; });

  module.def("silhouette", run_silhouette);
  module.def("energy", run_energy<Matrix>);
  module.def("energy_groups", run_energy<Codes>);
  module.def("medoid", run_medoid);
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // Sessions are meant to last as long as the process.
  nb::register_exception_translator(translate_error);
  spell_options_with(as_keyword);
  const auto value = nb::arg();
  const auto maybe = nb::arg().none();

  nb::class_<Matrix>(module, "Matrix")
      .def(nb::init<>())
      .def_prop_rw(
          "local", [](const Matrix& matrix) { return matrix.view.local; },
          [](Matrix& matrix, bool local) { matrix.view.local = local; });
  module.def("borrow_numpy", borrow_numpy);
  module.def("borrow_dlpack", borrow_dlpack);
  module.def("join_mpi", join_mpi);
  module.def("search_first", SharedLibrary::search_first);
  module.def("has_cuda", has_cuda);

  nb::enum_<Precision>(module, "Precision")
      .value("auto", Precision::automatic)
      .value("f64", Precision::f64)
      .value("f32", Precision::f32);
  nb::enum_<Distribution>(module, "Distribution")
      .value("auto", Distribution::automatic)
      .value("replicated", Distribution::replicated)
      .value("sharded", Distribution::sharded);
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<const std::string&, Bandwidth, Precision>(), value, maybe, value)
      .def_rw("bandwidths", &Settings::bandwidths)
      .def_ro("precision", &Settings::precision)
      .def_rw("distribution", &Settings::distribution)
      .def_rw("memory_limit", &Settings::memory_limit)
      .def_rw("latlon", &Settings::latlon)
      .def_rw("checkpoint", &Settings::checkpoint_path)
      .def_rw("on_progress", &Settings::show_progress);

  nb::class_<Session>(module, "Session")
      .def("__init__", open_session, maybe, maybe, nb::arg() = "", nb::arg("share_gpu") = false)
      .def("close", &Session::close)
      .def("survive_fork",
           [](Session& session) {
             const bool survives = session.survive_fork();
             if (!survives) nb::find(session).inc_ref();  // Only the parent can free what it holds.
             return survives;
           })
      .def_prop_ro("device", &Session::device)
      .def_prop_ro("stream", [](const Session& session) {
        return reinterpret_cast<std::uintptr_t>(session.stream());
      });

  nb::class_<SessionPoints>(module, "Points")
      .def(nb::init<Session&, Matrix>(), nb::keep_alive<1, 2>())
      .def("matrix", &SessionPoints::matrix);
  nb::class_<SessionOperator>(module, "Operator")
      .def(nb::init<Session&, const Matrix&, const Matrix*, const Settings&>(), value, value, maybe,
           value, nb::keep_alive<1, 2>())
      .def("apply", &SessionOperator::apply, value, value, value, nb::arg() = nb::none())
      .def("transpose", &SessionOperator::transpose)
      .def_prop_ro("bandwidth", &SessionOperator::bandwidth);

  define_neighbours(module);
  define_solve(module);
  define_statistics(module);
}

}  // namespace
}  // namespace pairsum::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature.
NB_MODULE(_core, module) { pairsum::python::define(module); }
