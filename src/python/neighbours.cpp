#include "python/neighbours.hpp"

#include <nanobind/ndarray.h>

#include "pairsum/cluster.hpp"
#include "python/array.hpp"
#include "python/settings.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

void run_nearest(Session& session, const Matrix& points, const Matrix* targets, std::int64_t k,
                 const Settings& settings, const Matrix& indices, const Matrix& distances) {
  const Options options = options_for(session, settings);
  const NeighbourOutput output{indices.room<std::int64_t>(), distances.room<double>(),
                               indices.view.memory, indices.size()};
  session.run([&](const Context& context) {
    if (targets == nullptr) {
      nearest(context, points.view, k, output, options);
    } else {
      nearest(context, targets->view, points.view, k, output, options);
    }
  });
}

Neighbourhoods run_within_radius(Session& session, const Matrix& points, const Matrix* targets,
                                 double radius, const Settings& settings) {
  return compute(session, settings, [&](const Context& context, const Options& options) {
    return targets == nullptr ? within_radius(context, points.view, radius, options)
                              : within_radius(context, targets->view, points.view, radius, options);
  });
}

Clustering run_cluster(Session& session, const Matrix& points, const ClusterOptions& kind,
                       const Settings& settings) {
  return compute(session, settings, [&](const Context& context, const Options& options) {
    return cluster(context, points.view, kind, options);
  });
}

/// A property's array keeps its object alive, so nothing is copied.
template <class T>
nb::ndarray<nb::numpy, T, nb::ndim<1>> array_of(std::vector<T>& values) {
  values.reserve(1);  // NumPy takes no null pointer.
  return nb::ndarray<nb::numpy, T, nb::ndim<1>>(values.data(), {values.size()});
}

}  // namespace

void define_neighbours(nb::module_& module) {
  const auto value = nb::arg();
  const auto maybe = nb::arg().none();
  nb::class_<Neighbourhoods>(module, "Neighbourhoods")
      .def_prop_ro("starts", [](Neighbourhoods& found) { return array_of(found.starts); })
      .def_prop_ro("indices", [](Neighbourhoods& found) { return array_of(found.indices); })
      .def_prop_ro("distances", [](Neighbourhoods& found) { return array_of(found.distances); });
  module.def("nearest", run_nearest, value, value, maybe, value, value, value, value);
  module.def("within_radius", run_within_radius, value, value, maybe, value, value);

  nb::class_<ClusterOptions>(module, "ClusterOptions")
      .def(nb::init<>())
      .def_rw("min_cluster_size", &ClusterOptions::min_cluster_size)
      .def_rw("min_samples", &ClusterOptions::min_samples)
      .def_rw("radius", &ClusterOptions::radius)
      .def_rw("leaves", &ClusterOptions::leaves)
      .def_rw("allow_single_cluster", &ClusterOptions::allow_single_cluster)
      .def_rw("selection_epsilon", &ClusterOptions::selection_epsilon)
      .def_rw("max_cluster_size", &ClusterOptions::max_cluster_size);
  nb::class_<Clustering>(module, "Clustering")
      .def_prop_ro("labels", [](Clustering& found) { return array_of(found.labels); })
      .def_prop_ro("probabilities", [](Clustering& found) { return array_of(found.probabilities); })
      .def_prop_ro("core_distances",
                   [](Clustering& found) { return array_of(found.core_distances); })
      .def_prop_ro("tree", [](Clustering& found) {
        return nb::ndarray<nb::numpy, double>(found.tree.data(), {found.tree.size(), 4});
      });
  module.def("cluster", run_cluster);
}

}  // namespace pairsum::python
