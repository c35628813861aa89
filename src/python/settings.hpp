// The keywords that every function has, and the library's options that they stand for.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>

#include "core/metric.hpp"
#include "python/session.hpp"

namespace pairsum::python {

using Bandwidth = std::optional<double>;

/// The options that Python sets as they are, and those that it gives in another form.
struct Settings : Options {
  bool latlon = false;
  std::filesystem::path checkpoint_path{};
  /// It takes the share that is done, and a solve's residual.
  nanobind::object show_progress = nanobind::none();

  Settings(const std::string& name, Bandwidth length, Precision arithmetic)
      : Options{.metric = parse_metric(name), .bandwidth = length, .precision = arithmetic} {}
};

inline Options options_for(Session& session, const Settings& settings) {
  Options options = static_cast<const Options&>(settings);
  options.should_stop = [&session] { return session.interrupted(); };
  if (settings.latlon) options.coordinates = Coordinates::latlon;
  options.checkpoint = settings.checkpoint_path;
  if (!settings.show_progress.is_none()) {
    options.on_progress = [&session, &settings](const Progress& progress) {
      session.call_python([&] {
        settings.show_progress(progress.pairs_done / std::max(progress.pairs_total, 1.0),
                               progress.residual);
      });
    };
  }
  return options;
}

/// Returns `work(context, options)`, which the session runs.
template <class Work>
auto compute(Session& session, const Settings& settings, const Work& work) {
  const Options options = options_for(session, settings);
  std::invoke_result_t<Work, Context, Options> result;
  session.run([&](const Context& context) { result = work(context, options); });
  return result;
}

}  // namespace pairsum::python
