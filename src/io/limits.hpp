// Bounds on what a file may ask of a reader. docs/formats.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pairsum::io::limits {

constexpr std::size_t kNpyHeader = 64 << 10;
constexpr std::size_t kSafetensorsHeader = 16 << 20;
constexpr std::size_t kLine = 64 << 20;  ///< A transposed table of two million points fits.
constexpr std::size_t kColumns = 1 << 22;
constexpr std::size_t kText = 64 << 10;    ///< One label or name.
constexpr std::size_t kEntries = 100'000;  ///< Arrays and groups in one file.

/// Compressed data may expand to `kFreeExpansion` bytes, or to `kRatio` times its stored size.
constexpr std::uint64_t kFreeExpansion = 1 << 30;
constexpr std::uint64_t kRatio = 250;

}  // namespace pairsum::io::limits
