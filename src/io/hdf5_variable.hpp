// What MATLAB and NetCDF mean by a dataset, where that is not what it stores.
#pragma once

#include <string>

#include "io/hdf5_file.hpp"

namespace pairsum::io {

/// The dataset or group as its writer shows it: MATLAB stores the dimensions in reverse.
Entry describe_variable(const Hdf5File& file, const std::string& name);

/// Where the values of one input come from.
struct Source {
  const Hdf5File& file;
  Input& input;
  Reading& reading;
  std::optional<OwnRows> own{};
};

/// A dataset's numbers as its writer shows them: unpacked by NetCDF's `scale_factor` and
/// `add_offset`, and in MATLAB's orientation. A missing value is NaN in labels, and otherwise
/// refused.
Matrix read_variable(const Source& source, const std::string& name);

}  // namespace pairsum::io
