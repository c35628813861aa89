#include "cli/signature.hpp"

#include <bit>
#include <filesystem>

#include "cli/cut_input.hpp"
#include "core/element.hpp"
#include "core/synthetic.hpp"
#include "io/bytes.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {

std::uint64_t signature_of(const std::string& input) {
  constexpr std::size_t kSamples = 16;
  std::uint64_t signature = 0;
  for (const std::string& path : io::files_of(input)) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) return 0;
    const io::Bytes bytes = io::load_file(path);
    const auto written = std::filesystem::last_write_time(path, error).time_since_epoch().count();
    signature = random_word(random_word(signature, bytes.data.size()), written);
    for (std::size_t i = 0; i < kSamples; ++i) {
      const std::string_view sample = bytes.data.substr(bytes.data.size() * i / kSamples, 1024);
      signature = random_word(signature, std::hash<std::string_view>()(sample));
    }
  }
  return signature | 1U;
}

std::uint64_t signature_of(const std::string& input, const io::Matrix& matrix) {
  std::uint64_t signature = matrix.mapped ? signature_of(input) : 0;
  if (signature == 0) return 0;
  const Elements elements(matrix.view);
  for (Index column = 0; column < std::min<Index>(matrix.view.columns, 64); ++column) {
    signature = random_word(signature, std::bit_cast<std::uint64_t>(elements(0, column)));
  }
  return random_word(random_word(signature, matrix.view.rows), matrix.view.columns) | 1U;
}

io::Matrix map_same(const std::string& file, const io::Request& request, std::uint64_t signature) {
  if (signature == 0) return {};
  try {
    explain_cut_inputs(io::files_of(file));
    io::Matrix matrix = io::read_inputs({.points = file,
                                         .transpose = request.transpose,
                                         .features = request.features,
                                         .maps_hdf5 = true,
                                         .only_points = true})
                            .points;
    return signature_of(file, matrix) == signature ? std::move(matrix) : io::Matrix{};
  } catch (const Error&) {
    return {};
  }
}

}  // namespace pairsum::cli
