// Counts the bytes that this rank's device sends, as if broadcasts and sums went round a ring.
#pragma once

#include <memory>

#include "comm/collectives.hpp"

namespace pairsum::comm {

class CountedCollectives final : public Collectives {
 public:
  CountedCollectives(std::unique_ptr<Collectives> real, const Ranks& ranks, Index& sent)
      : real_(std::move(real)), rank_(ranks.rank()), ranks_(ranks.size()), sent_(sent) {}

  void broadcast(void* data, Index bytes, int root, std::string_view what) override {
    if ((rank_ + 1) % ranks_ != root) sent_ += bytes;
    real_->broadcast(data, bytes, root, what);
  }
  void allreduce(std::int64_t* values, Index count, std::string_view what) override {
    sent_ += 2 * count * kWord * (ranks_ - 1) / ranks_;
    real_->allreduce(values, count, what);
  }
  void start_exchange(const Transfer& send, const Transfer& receive) override {
    sent_ += send.bytes;
    real_->start_exchange(send, receive);
  }
  void finish_exchange(std::string_view what) override { real_->finish_exchange(what); }
  void exchange(std::span<const Exchange> exchanges, std::string_view what) override {
    for (const Exchange& one : exchanges) sent_ += one.send.bytes;
    real_->exchange(exchanges, what);
  }
  void connect_peers() override { real_->connect_peers(); }

 private:
  std::unique_ptr<Collectives> real_;
  int rank_;
  int ranks_;
  Index& sent_;
};

}  // namespace pairsum::comm
