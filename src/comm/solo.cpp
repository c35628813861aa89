#include "comm/solo.hpp"

#include <new>

#include "comm/failure.hpp"

namespace pairsum::comm {
namespace {

class SoloRanks final : public Ranks {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }

  void broadcast(void* /*data*/, Index /*bytes*/, int /*root*/,
                 std::string_view /*what*/) override {}
  void allreduce(std::int64_t* /*values*/, Index /*count*/, Reduce /*how*/,
                 std::string_view /*what*/) override {}
  std::vector<std::string> allgather(const std::string& bytes, std::string_view /*what*/) override {
    return {bytes};
  }

  void agree(std::string_view /*what*/, const std::function<void()>& work) override { guard(work); }
  void guard(const std::function<void()>& work) override {
    try {
      work();
    } catch (const std::bad_alloc&) {
      Failure::current("").raise();
    }
  }
  void pulse(std::string_view /*what*/) override {}
};

class SoloCollectives final : public Collectives {
 public:
  void broadcast(void* /*data*/, Index /*bytes*/, int /*root*/,
                 std::string_view /*what*/) override {}
  void allreduce(std::int64_t* /*values*/, Index /*count*/, std::string_view /*what*/) override {}
  void start_exchange(const Transfer& send, const Transfer& receive) override {
    if (send.bytes > 0 || receive.bytes > 0)
      throw Error("a rank alone has no peer to exchange with");
  }
  void finish_exchange(std::string_view /*what*/) override {}
  void connect_peers() override {}
};

}  // namespace

std::unique_ptr<Ranks> solo_ranks() { return std::make_unique<SoloRanks>(); }
std::unique_ptr<Collectives> solo_collectives() { return std::make_unique<SoloCollectives>(); }

}  // namespace pairsum::comm
