// What `Collectives::connect_peers` sends, over any transport.
#pragma once

#include <cstdint>
#include <string_view>

#include "comm/collectives.hpp"

namespace pairsum::comm {

inline constexpr std::string_view kConnecting = "connecting the ranks' devices";

/// Collective. Sends one word to every other rank and receives one from each, in turn. `words` are
/// two words of the device's memory.
inline void exchange_with_every_peer(Collectives& collectives, const Ranks& ranks,
                                     std::int64_t* words) {
  const int rank = ranks.rank();
  const int size = ranks.size();
  for (int shift = 1; shift < size; ++shift) {
    collectives.start_exchange({words, sizeof *words, (rank + size - shift) % size},
                               {words + 1, sizeof *words, (rank + shift) % size});
    collectives.finish_exchange(kConnecting);
  }
}

}  // namespace pairsum::comm
