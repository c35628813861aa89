// pairsum._core: the library's calls, one for one. The package's Python files give them their form.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/metric.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"
#include "python/array.hpp"
#include "python/session.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

using Codes = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Bandwidth = std::optional<double>;

Labels labels_of(const Codes& codes) { return {codes.data(), codes.size()}; }

Options options_for(Session& session, const std::string& metric, Bandwidth bandwidth) {
  Options options = session.interruptible_options();
  options.metric = parse_metric(metric);
  options.bandwidth = bandwidth;
  return options;
}

void log_message(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("logging").attr("getLogger")("pairsum").attr("warning")("%s", message);
}

void open_session(Session* session, std::optional<int> gpu, std::optional<int> communicator) {
  new (session) Session(communicator, {.backend = gpu ? Backend::cuda : Backend::automatic,
                                       .device = gpu.value_or(-1),
                                       .on_message = log_message});
}

/// False also when mpi4py started another MPI library than the one linked here.
bool mpi_is_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

class SessionOperator {
 public:
  SessionOperator(Session& session, const Matrix& points, const Matrix* targets,
                  const std::string& metric, Bandwidth bandwidth)
      : session_(session), slot_(session.add_slot()) {
    try {
      const Options options = options_for(session, metric, bandwidth);
      session.run([&](const Context& context) {
        *slot_ = targets == nullptr ? Operator(context, points.view, options)
                                    : Operator(context, targets->view, points.view, options);
        bandwidth_ = (*slot_)->report().bandwidth;
      });
    } catch (...) {
      session.remove_slot(slot_);
      throw;
    }
  }
  SessionOperator(const SessionOperator&) = delete;
  SessionOperator& operator=(const SessionOperator&) = delete;
  ~SessionOperator() { session_.remove_slot(slot_); }

  /// `y` is a dense float64 array that the package made for this call.
  void apply(const Matrix& alpha, const Matrix& y) {
    const Output output{static_cast<double*>(const_cast<void*>(y.view.data)), y.view.memory};
    session_.run([&](const Context&) { (*slot_)->apply(alpha.view, output); });
  }

  [[nodiscard]] Bandwidth bandwidth() const { return bandwidth_; }

 private:
  Session& session_;
  Session::Slot slot_;
  Bandwidth bandwidth_;
};

using Samples = nb::ndarray<double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

double run_silhouette(Session& session, const Matrix& points, const Codes& labels,
                      const std::string& metric, const Samples& samples) {
  const Options options = options_for(session, metric, {});
  Silhouette result;
  session.run([&](const Context& context) {
    result = silhouette(context, points.view, labels_of(labels), options);
    std::ranges::copy(result.samples, samples.data());
  });
  return result.score;
}

std::pair<double, std::optional<double>> run_energy(Session& session, const Matrix& a,
                                                    const Matrix& b, const std::string& metric,
                                                    Bandwidth bandwidth, bool unbiased,
                                                    std::int64_t permutations, std::uint64_t seed) {
  const Options options = options_for(session, metric, bandwidth);
  const EnergyOptions test{.unbiased = unbiased, .permutations = permutations, .seed = seed};
  Comparison result;
  session.run([&](const Context& context) {
    result = energy(context, a.view, b.view, test, options).comparisons.at(0);
  });
  return {result.statistic, result.p_value};
}

std::vector<std::int64_t> run_medoid(Session& session, const Matrix& points, const Codes& labels,
                                     const std::string& metric, Bandwidth bandwidth) {
  const Options options = options_for(session, metric, bandwidth);
  Medoids result;
  session.run([&](const Context& context) {
    result = medoid(context, points.view, labels_of(labels), options);
  });
  return result.indices;
}

void translate_error(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const InputError& bad_input) {
    PyErr_SetString(PyExc_ValueError, bad_input.what());
  } catch (const Stopped&) {
    PyErr_SetString(PyExc_KeyboardInterrupt, "another rank was interrupted");
  }
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // Sessions are meant to last as long as the process.
  nb::register_exception_translator(translate_error);
  const auto value = nb::arg();
  const auto maybe = nb::arg().none();

  nb::class_<Matrix>(module, "Matrix").def(nb::init<>());
  module.def("borrow_numpy", borrow_numpy);
  module.def("borrow_dlpack", borrow_dlpack);
  module.def("mpi_is_started", mpi_is_started);

  nb::class_<Session>(module, "Session")
      .def("__init__", open_session, maybe, maybe)
      .def("close", &Session::close)
      .def_prop_ro("device", &Session::device)
      .def_prop_ro("stream", [](const Session& session) {
        return reinterpret_cast<std::uintptr_t>(session.stream());
      });

  nb::class_<SessionOperator>(module, "Operator")
      .def(nb::init<Session&, const Matrix&, const Matrix*, const std::string&, Bandwidth>(), value,
           value, maybe, value, maybe, nb::keep_alive<1, 2>())
      .def("apply", &SessionOperator::apply)
      .def_prop_ro("bandwidth", &SessionOperator::bandwidth);

  module.def("silhouette", run_silhouette);
  module.def("energy", run_energy, value, value, value, value, maybe, value, value, value);
  module.def("medoid", run_medoid, value, value, value, value, maybe);
}

}  // namespace
}  // namespace pairsum::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature.
NB_MODULE(_core, module) { pairsum::python::define(module); }
