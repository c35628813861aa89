#include "comm/liveness/mailbox.hpp"

#include <cstddef>

#include "comm/waiting.hpp"

namespace pairsum::comm {

Mailbox::Mailbox(const Communicator& communicator)
    : communicator_(communicator.get()), slots_(std::make_shared<Slots>()) {}

void Mailbox::send(int rank, const Letter& letter) {
  Slot& slot = slots_->out.emplace_back();
  Packet& packet = slot.packet;
  packet = {.calls = letter.calls, .kind = letter.kind, .failure_kind = letter.failure.kind};
  const std::size_t length =
      letter.failure.message.copy(packet.text.data(), packet.text.size() - 1);
  const auto bytes = static_cast<int>(offsetof(Packet, text) + length + 1);
  // A rank that cannot be reached shows as silence, which names it better than this error could.
  if (mpi().send(&packet, bytes, rank, communicator_, slot.request) != 0) slots_->out.pop_back();
}

std::optional<Letter> Mailbox::receive() {
  Slot& slot = slots_->in;
  Mpi::Request& request = slot.request;
  if (!request.pending &&
      mpi().receive(&slot.packet, sizeof(Packet), Mpi::kAnyRank, communicator_, request) != 0) {
    return std::nullopt;
  }
  if (mpi().test(request) != 0 || request.pending || request.source < 0) return std::nullopt;
  return Letter{.kind = slot.packet.kind,
                .sender = request.source,
                .calls = slot.packet.calls,
                .failure = {.kind = slot.packet.failure_kind, .message = slot.packet.text.data()}};
}

std::size_t Mailbox::backlog() {
  slots_->out.remove_if([](Slot& slot) {
    mpi().test(slot.request);
    return !slot.request.pending;
  });
  return slots_->out.size();
}

void Mailbox::close() {
  Mpi::Request& request = slots_->in.request;
  if (request.pending) {
    mpi().cancel(request);
    mpi().test(request);
  }
  if (request.pending || backlog() > 0) keep_forever(slots_);
}

}  // namespace pairsum::comm
