#include "comm/nccl/shared_cards.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

namespace pairsum::comm {

void let_nccl_share_cards(const std::vector<Card>& cards, int rank) {
  std::set<std::pair<std::string, std::string>> distinct;
  for (const Card& card : cards) distinct.emplace(card.host, card.bus_id);
  if (distinct.size() == cards.size()) return;
  const std::string& host = cards[rank].host;
  setenv("NCCL_HOSTID", fmt::format("{}-{}-{}", host, getpid(), rank).c_str(), 1);
  if (std::ranges::all_of(cards, [&](const Card& other) { return other.host == host; })) {
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_IB_DISABLE", "1", 0);
    setenv("NCCL_RAS_ENABLE", "0", 0);
  }
}

}  // namespace pairsum::comm
