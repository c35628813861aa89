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
  if (MPI_Isend(&packet, bytes, MPI_BYTE, rank, 0, communicator_, &slot.request) != MPI_SUCCESS) {
    slots_->out.pop_back();
  }
}

std::optional<Letter> Mailbox::receive() {
  Slot& slot = slots_->in;
  if (slot.request == MPI_REQUEST_NULL) {
    MPI_Irecv(&slot.packet, sizeof(Packet), MPI_BYTE, MPI_ANY_SOURCE, 0, communicator_,
              &slot.request);
  }
  int done = 0;
  MPI_Status status{};
  const int code = MPI_Test(&slot.request, &done, &status);
  if (code != MPI_SUCCESS || done == 0 || status.MPI_SOURCE < 0) return std::nullopt;
  return Letter{.kind = slot.packet.kind,
                .sender = status.MPI_SOURCE,
                .calls = slot.packet.calls,
                .failure = {.kind = slot.packet.failure_kind, .message = slot.packet.text.data()}};
}

std::size_t Mailbox::backlog() {
  slots_->out.remove_if([](Slot& slot) {
    int done = 0;
    MPI_Test(&slot.request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  });
  return slots_->out.size();
}

void Mailbox::close() {
  MPI_Request& request = slots_->in.request;
  int done = 1;
  if (request != MPI_REQUEST_NULL) {
    MPI_Cancel(&request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  if (done == 0 || backlog() > 0) keep_forever(slots_);
}

}  // namespace pairsum::comm
