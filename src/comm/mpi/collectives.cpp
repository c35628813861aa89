#include "comm/mpi/collectives.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "comm/mpi/group.hpp"
#include "comm/peers.hpp"

namespace pairsum::comm {
namespace {

/// One direction of an exchange, a chunk at a time.
class Lane {
 public:
  enum class Direction { out, in };

  Lane(Direction direction, Mpi::Comm communicator)
      : direction_(direction), communicator_(communicator) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    if (request_.pending) keep_forever(chunk_);
  }

  [[nodiscard]] bool busy() const { return left_.bytes > 0; }
  [[nodiscard]] Index bytes_left() const { return left_.bytes; }

  void start(const Collectives::Transfer& transfer) {
    left_ = transfer;
    post();
  }

  void advance() {
    if (!busy() || !completed(request_)) return;
    if (direction_ == Direction::in) std::memcpy(left_.data, chunk_->data(), count());
    left_.data = static_cast<std::byte*>(left_.data) + count();
    left_.bytes -= count();
    post();
  }

 private:
  [[nodiscard]] int count() const { return static_cast<int>(std::min(left_.bytes, kChunkBytes)); }

  void post() {
    if (!busy()) return;
    chunk_->resize(kChunkBytes);
    std::byte* chunk = chunk_->data();
    if (direction_ == Direction::out) {
      std::memcpy(chunk, left_.data, count());
      check_mpi(mpi().send(chunk, count(), left_.peer, communicator_, request_));
    } else {
      check_mpi(mpi().receive(chunk, count(), left_.peer, communicator_, request_));
    }
  }

  Direction direction_;
  Mpi::Comm communicator_;
  Collectives::Transfer left_;
  Mpi::Request request_;
  std::shared_ptr<std::vector<std::byte>> chunk_ = std::make_shared<std::vector<std::byte>>();
};

class MpiCollectives final : public Collectives {
 public:
  MpiCollectives(MpiRanks& group, Device& device)
      : group_(group),
        device_(device),
        out_(Lane::Direction::out, group.communicator()),
        in_(Lane::Direction::in, group.communicator()) {}

  void broadcast(void* data, Index bytes, int root, std::string_view what) override {
    device_.wait();
    group_.broadcast(data, bytes, root, what);
  }

  void allreduce(std::int64_t* values, Index count, std::string_view what) override {
    device_.wait();
    group_.allreduce(values, count, Reduce::sum, what);
  }

  void start_exchange(const Transfer& send, const Transfer& receive) override {
    group_.monitor().check();
    if (out_.busy() || in_.busy()) group_.fail("an earlier exchange was left unfinished");
    device_.wait();
    in_.start(receive);
    out_.start(send);
  }

  void finish_exchange(std::string_view what) override {
    while (out_.busy() || in_.busy()) {
      group_.pulse(what);
      // One wait for each chunk, so that a long transfer is not polled ever more slowly.
      const Index before = bytes_left();
      group_.wait([&] {
        out_.advance();
        in_.advance();
        return bytes_left() < before;
      });
    }
  }

  void connect_peers() override {
    if (std::exchange(peers_connected_, true)) return;
    std::array<std::int64_t, 2> words{};
    exchange_with_every_peer(*this, group_, words.data());
  }

 private:
  [[nodiscard]] Index bytes_left() const { return out_.bytes_left() + in_.bytes_left(); }

  MpiRanks& group_;
  Device& device_;
  Lane out_;
  Lane in_;
  bool peers_connected_ = false;
};

}  // namespace

std::unique_ptr<Collectives> mpi_collectives(MpiRanks& group, Device& device) {
  return std::make_unique<MpiCollectives>(group, device);
}

}  // namespace pairsum::comm
