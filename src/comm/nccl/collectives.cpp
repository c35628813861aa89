#include "comm/nccl/collectives.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "comm/launch/host.hpp"
#include "comm/nccl/communicator.hpp"
#include "comm/nccl/shared_cards.hpp"
#include "comm/peers.hpp"
#include "comm/record.hpp"

namespace pairsum::comm {
namespace {

/// Ranks that share a GPU take turns on it, so even a small message can take seconds.
constexpr double kLeastTransferSeconds = 30;

using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, decltype(&cudaStreamDestroy)>;
using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, decltype(&cudaEventDestroy)>;

// With a high priority, NCCL's blocks start as soon as any block of a running kernel ends.
Stream make_urgent_stream() {
  int lowest = 0;
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest));
  return {stream, cudaStreamDestroy};
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return {event, cudaEventDestroy};
}

// Collective. By rank.
std::vector<Card> gather_cards(Ranks& group, const Device& device) {
  std::array<char, 32> bus_id{};
  group.agree(kConnecting, [&] {
    check_cuda(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), device.info().ordinal));
  });
  return allgather_records(
      group, Card{host_name(), bus_id.data()},
      [](Card& card) { return std::tie(card.host, card.bus_id); }, kConnecting);
}

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(MpiRanks& group, Device& device)
      : group_(group),
        device_(device),
        stream_(static_cast<cudaStream_t>(device.stream())),
        exchange_stream_(make_urgent_stream()),
        queued_work_(make_event()),
        nccl_(group) {
    let_nccl_share_cards(gather_cards(group, device), group.rank());
    nccl_.connect(start_seconds());
    warm_up();
  }

  void broadcast(void* data, Index bytes, int root, std::string_view what) override {
    run(bytes, what, [&](ncclComm_t handle) {
      return nccl().broadcast(data, data, bytes, ncclUint8, root, handle, stream_);
    });
  }

  void allreduce(std::int64_t* values, Index count, std::string_view what) override {
    run(count * kWord, what, [&](ncclComm_t handle) {
      return nccl().allreduce(values, values, count, ncclUint64, ncclSum, handle, stream_);
    });
  }

  void start_exchange(const Transfer& send, const Transfer& receive) override {
    start(std::array{Exchange{send, receive}});
  }

  void exchange(std::span<const Exchange> exchanges, std::string_view what) override {
    start(exchanges);
    finish_exchange(what);
  }

  void finish_exchange(std::string_view what) override {
    group_.pulse(what);
    if (!exchanging_) return;
    nccl_.wait([&] { return ready(cudaStreamQuery(exchange_stream_.get())); }, connecting_seconds_);
    exchanging_ = false;
  }

  void connect_peers() override {
    if (peers_connected_) return;
    connect(2, [&](std::int64_t* words) { exchange_with_every_peer(*this, group_, words); });
    peers_connected_ = true;
  }

 private:
  [[nodiscard]] double start_seconds() const {
    return std::max(group_.timeout_seconds(), kLeastStartSeconds);
  }

  // Gives `count` words of device memory to calls that make NCCL connect. The ranks begin them
  // together, so they can be given a deadline.
  void connect(Index count, const std::function<void(std::int64_t*)>& calls) {
    Buffer buffer;
    group_.agree(kConnecting, [&] {
      buffer = device_.allocate(count * kWord);
      device_.zero(buffer.get(), count * kWord);
    });
    connecting_seconds_ = start_seconds();
    calls(data_of<std::int64_t>(buffer));
    connecting_seconds_ = kForever;
  }

  // NCCL connects lazily, for each algorithm, and chooses the algorithm by size.
  void warm_up() {
    constexpr Index kWords = Index{1} << 15;
    connect(kWords, [&](std::int64_t* words) {
      allreduce(words, 1, kConnecting);
      allreduce(words, kWords, kConnecting);
      broadcast(words, kWords * kWord, 0, kConnecting);
    });
  }

  bool ready(cudaError_t state) {
    if (state != cudaSuccess && state != cudaErrorNotReady) {
      group_.fail(fmt::format("the GPU failed: {}", cudaGetErrorString(state)));
    }
    return state == cudaSuccess;
  }

  void begin() {
    group_.monitor().check();
    if (exchanging_) group_.fail("an earlier exchange was left unfinished");
    check_cuda(cudaEventRecord(queued_work_.get(), stream_));
  }

  void start(std::span<const Exchange> exchanges) {
    begin();
    const auto moves = [](const Exchange& one) { return one.send.bytes + one.receive.bytes > 0; };
    if (std::ranges::none_of(exchanges, moves)) return;
    cudaStream_t stream = exchange_stream_.get();
    check_cuda(cudaStreamWaitEvent(stream, queued_work_.get(), 0));
    exchanging_ = true;
    nccl_.enqueue(
        [&](ncclComm_t handle) {
          // The end of the group reports the errors of the calls inside it.
          nccl().start_group();
          for (const auto& [out, in] : exchanges) {
            if (out.bytes > 0)
              nccl().send(out.data, out.bytes, ncclUint8, out.peer, handle, stream);
            if (in.bytes > 0) nccl().receive(in.data, in.bytes, ncclUint8, in.peer, handle, stream);
          }
          return nccl().end_group();
        },
        connecting_seconds_);
  }

  void run(Index bytes, std::string_view what,
           const std::function<ncclResult_t(ncclComm_t)>& collective) {
    group_.begin(what);
    begin();
    if (bytes > 0) nccl_.call(collective);
    const auto finished = [&] { return ready(cudaStreamQuery(stream_)); };
    // Heartbeats travel over MPI, so they miss a fault in NCCL's own network. But once every GPU
    // has reached the collective, only the connections that its algorithm still lacks and the
    // transfer are left, and each can be given a deadline.
    group_.wait([&] { return ready(cudaEventQuery(queued_work_.get())); }, kForever);
    group_.barrier(what);
    nccl_.wait([] { return true; }, start_seconds());
    nccl_.wait(finished, std::max(group_.timeout_seconds(), kLeastTransferSeconds) +
                             static_cast<double>(bytes) / kLeastBytesPerSecond);
  }

  MpiRanks& group_;
  Device& device_;
  cudaStream_t stream_;
  Stream exchange_stream_;
  Event queued_work_;
  NcclCommunicator nccl_;
  double connecting_seconds_ = kForever;
  bool exchanging_ = false;
  bool peers_connected_ = false;
};

}  // namespace

std::unique_ptr<Collectives> nccl_collectives(MpiRanks& group, Device& device) {
  group.agree(kConnecting, [] { nccl(); });
  return std::make_unique<NcclCollectives>(group, device);
}

Versions nccl_version() {
  return {{"nccl", [] { return nccl().version; }}};
}

}  // namespace pairsum::comm
