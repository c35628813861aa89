// NCCL refuses two ranks of one host whose GPUs have the same PCI bus ID: ranks that share a GPU,
// and ranks on MIG slices of one card. If it takes them for different hosts, it connects them
// through sockets.
#pragma once

#include <string>
#include <vector>

namespace pairsum::comm {

struct Card {
  std::string host{};
  std::string bus_id{};
};

/// If two of the ranks' `cards` are the same, sets NCCL's variables so that it accepts them. NCCL
/// reads them once, at its first call.
void let_nccl_share_cards(const std::vector<Card>& cards, int rank);

}  // namespace pairsum::comm
