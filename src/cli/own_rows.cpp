#include "cli/own_rows.hpp"

#include <array>
#include <cstring>
#include <filesystem>
#include <utility>

#include "cli/cut_input.hpp"
#include "core/element.hpp"
#include "core/synthetic.hpp"
#include "engine/runtime/local.hpp"
#include "io/array.hpp"
#include "io/labels.hpp"
#include "io/select.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

constexpr std::string_view kReading = "reading the input";

/// Of the files' sizes, their times and a sample of their bytes. It tells an input from other files
/// that have the same names on another node, such as stale copies.
std::uint64_t signature_of(const std::string& input) {
  constexpr std::size_t kSamples = 16;
  std::uint64_t signature = 0;
  for (const std::string& path : io::files_of(input)) {
    std::error_code error;
    const io::Bytes bytes = io::load_file(path);
    const auto written = std::filesystem::last_write_time(path, error).time_since_epoch().count();
    signature = random_word(random_word(signature, bytes.data.size()), written);
    for (std::size_t i = 0; i < kSamples; ++i) {
      const std::string_view sample = bytes.data.substr(bytes.data.size() * i / kSamples, 1024);
      signature = random_word(signature, std::hash<std::string_view>()(sample));
      bytes.release_pages();
    }
  }
  return signature;
}

/// The inputs are numbered: the points, the other points, alpha, and then the labels.
constexpr std::size_t kOtherPoints = 1;
constexpr std::size_t kFirstLabels = 3;

std::string& name_in(io::Request& request, std::size_t number) {
  const std::array first{&request.points, &request.other_points, &request.alpha, &request.labels};
  return number < first.size() ? *first.at(number) : request.more_labels[number - first.size()];
}

io::Matrix& matrix_in(io::Inputs& inputs, std::size_t number) {
  if (number == 0) return inputs.points;
  std::optional<io::Matrix>& matrix = number == kOtherPoints ? inputs.other_points : inputs.alpha;
  return matrix ? *matrix : matrix.emplace();
}

/// Without its names. Labels are a column of codes.
io::Matrix rows_in(const io::Inputs& inputs, std::size_t number) {
  if (number >= kFirstLabels) {
    if (inputs.labels.size() <= number - kFirstLabels) return {};
    const io::Labels& labels = inputs.labels[number - kFirstLabels];
    return {.view = {labels.codes.data(), ElementType::i32, std::ssize(labels.codes), 1, 4, 4},
            .own = labels.own};
  }
  const std::optional<io::Matrix>& other =
      number == kOtherPoints ? inputs.other_points : inputs.alpha;
  const io::Matrix* matrix = number == 0 ? &inputs.points : other ? &*other : nullptr;
  if (matrix == nullptr) return {};
  return {.view = matrix->view, .own = matrix->own, .parse = matrix->parse};
}

bool has_all_labels(const io::Inputs& inputs) {
  return std::ranges::all_of(inputs.labels, [](const io::Labels& labels) {
    return std::ranges::count(labels.codes, io::Labels::kMissing) == 0;
  });
}

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append(name) += '\0';
  return text;
}

/// Collective. On the rank `to`, a dense copy of the own rows that rank 0 has.
io::Matrix passed(const engine::Runtime& runtime, io::Matrix from, int to) {
  MatrixView& view = from.view;
  struct {
    ElementType type;
    bool byte_swapped;
    std::uint64_t rows, columns;
    io::OwnRows own;
  } head{view.type, view.byte_swapped, static_cast<std::uint64_t>(view.rows),
         static_cast<std::uint64_t>(view.columns), from.own.value_or(io::OwnRows{})};
  runtime.ranks->broadcast(&head, sizeof head, 0, kReading);
  comm::broadcast(*runtime.ranks, view.name, kReading);
  const auto row_bytes = static_cast<Index>(head.columns * element_bytes(head.type));
  const Index at_once = ceil_div(engine::kHostPieceBytes, row_bytes + 8);
  const bool receives = runtime.ranks->rank() == to;
  io::Buffer copy(view.name);
  for (Index first = 0; first < head.own.count; first += at_once) {
    const Index count = std::min(at_once, head.own.count - first);
    const Range words{0, ceil_div(count * row_bytes, 8)};
    std::vector<std::int64_t> piece;
    if (runtime.ranks->rank() == 0) {
      io::Buffer dense(view.name);
      const Index row = head.own.first + first;
      const io::Matrix part = from.parse ? from.parse({row, row + count})
                                         : io::Matrix{engine::numbered_from(view, -first)};
      io::append_elements(dense, part.view, io::all_indices(count), io::all_indices(view.columns));
      piece.resize(words.size());
      std::memcpy(piece.data(), dense.view().data(), count * row_bytes);
    }
    piece = engine::dealt(runtime, std::move(piece), receives ? words : Range{});
    if (receives) std::memcpy(copy.extend(count * row_bytes), piece.data(), count * row_bytes);
  }
  io::Matrix matrix =
      io::dense_matrix(std::move(copy).finish(), head.type, {head.rows, head.columns}, view.name);
  matrix.view.byte_swapped = head.byte_swapped;
  matrix.own = head.own;
  return matrix;
}

/// Every call is collective.
class Sharing {
 public:
  using Read = std::function<io::Inputs(const io::Request&)>;

  Sharing(const Session& session, io::Request request, io::Inputs& inputs, const Read& read)
      : session_(session),
        ranks_(*session.runtime().ranks),
        request_(std::move(request)),
        inputs_(inputs),
        read_(read) {
    session.on_root(kReading, [&] { origins_ = origins_of(inputs); });
    comm::broadcast(ranks_, origins_, kReading);
    // Points that are not shared are few, and their other inputs may tell which columns they have.
    for (std::size_t i = 0; i < origins_.size() && origins_[0] != 0; ++i) {
      if (origins_[i] == 0) name_in(request_, i).clear();
    }
  }

  /// Returns false if some rows are bad. Only a reading of all rows can tell which come first.
  bool run() {
    const bool in_turns = std::ranges::max(origins_) != 0 && !read_on_each();
    if (!session_.is_root()) drop_unless_own(!in_turns);
    const std::vector<std::int8_t> cut = to_be_cut();
    for (int to = ranks_.size() - 1; to >= 0 && (in_turns || std::ranges::max(cut) != 0); --to) {
      io::Inputs part;
      if (in_turns && !read_for(to, part)) return false;
      for (std::size_t i = 0; i < cut.size(); ++i) {
        if (cut[i] != 0 || (in_turns && to > 0 && origins_[i] != 0))
          send(cut[i] != 0 ? inputs_ : part, i, to);
      }
    }
    for (std::size_t i = kFirstLabels; i < origins_.size(); ++i) {
      if (origins_[i] == 0) continue;
      io::Labels& labels = inputs_.labels[i - kFirstLabels];
      io::join_names(labels, ranks_.allgather(joined(labels.names), kReading));
    }
    return true;
  }

 private:
  /// For each input, what all ranks must agree on, or 0 unless it has only its own rows.
  std::vector<std::uint64_t> origins_of(const io::Inputs& inputs) {
    std::vector<std::uint64_t> origins(kFirstLabels + 1 + request_.more_labels.size());
    for (std::size_t i = 0; i < origins.size(); ++i) {
      if (const auto own = rows_in(inputs, i).own)
        origins[i] = random_word(signature_of(name_in(request_, i)), own->origin) | 1U;
    }
    return origins;
  }

  bool try_to_read(io::Inputs& inputs) {
    try {
      for (std::size_t i = 0; i < origins_.size(); ++i) {
        if (!name_in(request_, i).empty()) explain_cut_inputs(io::files_of(name_in(request_, i)));
      }
      inputs = read_(request_);
      return origins_of(inputs) == origins_;
    } catch (const Error&) {
      return false;
    }
  }

  bool read_on_each() {
    bool sound = true;
    session_.on_each(kReading, [&] {
      sound = (session_.is_root() || try_to_read(inputs_)) && has_all_labels(inputs_);
    });
    return engine::least_of(session_.runtime(), sound ? 1 : 0, kReading) != 0;
  }

  /// Rank 0 reads another's rows.
  bool read_for(int rank, io::Inputs& part) {
    request_.share.rank = rank;
    bool sound = true;
    session_.on_root(kReading, [&] {
      sound = rank == 0 ? has_all_labels(inputs_) : try_to_read(part) && has_all_labels(part);
    });
    return engine::least_of(session_.runtime(), sound ? 1 : 0, kReading) != 0;
  }

  void drop_unless_own(bool keeps) {
    inputs_.labels.resize(origins_.size() - kFirstLabels);
    for (std::size_t i = 0; i < origins_.size(); ++i) {
      if (keeps && origins_[i] != 0) continue;
      if (i < kFirstLabels) matrix_in(inputs_, i) = {};
      if (i >= kFirstLabels) inputs_.labels[i - kFirstLabels] = {};
    }
  }

  /// Which inputs rank 0 has whole, although they are large or belong to points that are, or has
  /// left unparsed.
  std::vector<std::int8_t> to_be_cut() {
    std::vector<std::int8_t> cut(origins_.size());
    for (std::size_t i = 0; i < cut.size() && session_.is_root(); ++i) {
      const io::Matrix rows = rows_in(inputs_, i);
      const MatrixView& view = rows.view;
      const bool large = i > kOtherPoints ? origins_[0] != 0 || cut[0] != 0
                                          : std::cmp_greater_equal(
                                                view.rows * view.columns * element_bytes(view.type),
                                                request_.share.least_bytes);
      cut[i] = origins_[i] == 0 && (large || rows.parse) && view.rows >= ranks_.size() ? 1 : 0;
    }
    comm::broadcast(ranks_, cut, kReading);
    return cut;
  }

  void send(const io::Inputs& from, std::size_t number, int to) {
    io::Matrix rows = rows_in(from, number);
    if (session_.is_root() && !rows.own)
      io::keep_own_rows(rows, io::Share{to, ranks_.size()}.of(rows.view.rows));
    rows = passed(session_.runtime(), std::move(rows), to);
    const bool has_own_names = number >= kFirstLabels && origins_[number] != 0;
    std::string names =
        has_own_names && session_.is_root() ? joined(from.labels[number - kFirstLabels].names) : "";
    comm::broadcast(ranks_, names, kReading);
    if (ranks_.rank() != to) return;
    if (number < kFirstLabels) {
      io::Matrix& matrix = matrix_in(inputs_, number);
      std::tie(matrix.view, matrix.owner, matrix.own) = std::tie(rows.view, rows.owner, rows.own);
      matrix.parse = {};
      return;
    }
    io::Labels& labels = inputs_.labels[number - kFirstLabels];
    const auto* codes = static_cast<const std::int32_t*>(rows.view.data);
    labels.codes = std::vector(codes, codes + io::held_rows(rows).rows);
    if (has_own_names) labels.names = io::names_in(names);
  }

  const Session& session_;
  comm::Ranks& ranks_;
  io::Request request_;
  io::Inputs& inputs_;
  const Read& read_;
  std::vector<std::uint64_t> origins_;
};

}  // namespace

void share_rows(const Session& session, const io::Request& request, io::Inputs& inputs,
                const std::function<io::Inputs(const io::Request&)>& read) {
  engine::enter(session.runtime(), [&] {
    if (Sharing(session, request, inputs, read).run()) return;
    io::Request whole = request;
    whole.share.ranks = 1;
    inputs = {};
    session.on_root(kReading, [&] { inputs = read(whole); });
    Sharing(session, whole, inputs, read).run();
  });
}

}  // namespace pairsum::cli
