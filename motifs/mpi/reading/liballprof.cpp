#include "motifs/mpi/reading/liballprof.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace detour::reading {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

}  // namespace

Wide LiballprofReader::picoseconds(std::string_view microseconds) {
    Wide time = whole(take_digits(microseconds));
    if (!microseconds.empty() && is_among(microseconds.front(), ".,")) {
        microseconds.remove_prefix(1);
    }
    const std::string_view decimals = take_digits(microseconds);
    if (!microseconds.empty()) damaged();
    for (std::size_t i = 0; i < 6; ++i)
        time = (time * 10) + (i < decimals.size() ? decimals[i] - '0' : 0);
    return time;
}

TextReader::State LiballprofReader::read(std::string_view line) {
    auto [start, end] = parse(line);
    if (!origin_) {
        trace_.count(name_->text);
        if (name_->is_init) {
            origin_ = end;
        } else if (!name_->is_local) {
            throw Mistake(name_->text + " comes before MPI_Init. Copy the whole file.");
        }
        return State::reading;
    }
    if (is("MPI_Finalize")) {
        rank_.finalize(start - *origin_);
        return State::reading;
    }
    // The clock was set back, which is no overlap.
    if (*origin_ <= start && start <= end && end < last_end_) start = end = last_end_;
    last_end_ = end;
    rank_.enter(name_->text, start - *origin_, end - *origin_);
    return resume();
}

TextReader::State LiballprofReader::resume() {
    const auto [known, is_new] = families_.try_emplace(name_);
    if (is_new) known->second = family();
    const Communicator* on = nullptr;
    if (const auto field = communicator_field(known->second)) {
        const Communicators::Found found = communicator(fields_[*field]);
        if (!found) return State::yielding;
        on = *found;
    }
    if (on != nullptr && is("MPI_Comm_split")) {
        fields_.require_size(4);
        if (!communicators_.split(*on, {whole(fields_[1]), whole(fields_[2])}, whole(fields_[3])))
            return State::blocked;
    }
    if (!call(known->second, on)) trace_.count_unmodelled(name_->text);
    return State::reading;
}

LiballprofReader::Family LiballprofReader::family() {
    const std::string name = lower_case(std::string_view(name_->text).substr(4));
    std::string_view stem = name;
    if (is_immediate()) stem.remove_prefix(1);
    if (stem.ends_with("_init")) stem.remove_suffix(5);
    if (is_one_of(stem, {"send", "bsend", "rsend", "ssend"})) return Family::send;
    if (stem == "recv") return Family::receive;
    if (is_one_of(name, {"sendrecv", "sendrecv_replace"})) return Family::exchange;
    if (is_one_of(name, {"probe", "iprobe", "mprobe", "improbe"})) return Family::probe;
    if (!name_->layout.empty()) return Family::collective;
    if (is_one_of(name, {"comm_split", "comm_dup", "cart_create", "graph_create"}))
        return Family::creation;
    return is_one_of(name, {"comm_rank", "comm_size"}) ? Family::inquiry : Family::other;
}

std::optional<std::int64_t> LiballprofReader::communicator_field(Family family) {
    switch (family) {
        case Family::send:
        case Family::receive:
            return 5;
        case Family::exchange:
            return -2;
        case Family::probe:
            return 2;
        case Family::collective:
            fields_.require_size(std::ssize(name_->layout) + (is_immediate() ? 1 : 0));
            return static_cast<std::int64_t>(name_->layout.find('c'));
        case Family::creation:
        case Family::inquiry:
            return 0;
        default:
            return std::nullopt;
    }
}

bool LiballprofReader::call(Family family, const Communicator* on) {
    switch (family) {
        case Family::send:
        case Family::receive:
            single_message(family == Family::send ? std::optional(name_->mode) : std::nullopt, on);
            return on != nullptr || name_->text.ends_with("_init");
        case Family::exchange:
            exchange(on);
            return on != nullptr;
        case Family::probe:
            probe(on);
            return on != nullptr || is("MPI_Iprobe");
        case Family::collective:
            fill_in_counts();
            if (on != nullptr) collective(*on);
            return on != nullptr;
        case Family::creation:
            if (on != nullptr && !is("MPI_Comm_split")) {
                const Communicator& made = communicators_.duplicate(*on, whole(fields_[-1]));
                if (is("MPI_Cart_create")) cartesian(made);
            }
            return false;
        default:
            break;
    }
    if (is("MPI_Mrecv") || is("MPI_Imrecv")) return receive_matched();
    if (name_->text.starts_with("MPI_Wait") ||
        (name_->text.starts_with("MPI_Test") && !is("MPI_Test_cancelled")))
        return complete();
    if (is("MPI_Comm_free")) communicators_.free(whole(fields_[0]));
    return other_call();
}

std::optional<Wide> LiballprofReader::peer_of(std::string_view field) const {
    const Wide peer = whole(field);
    if (peer == (communicators_.is_mpich() ? -2 : -1)) return wildcard;
    return peer >= 0 ? std::optional(peer) : std::nullopt;
}

template <class Text>
std::optional<Row> LiballprofReader::post(const Message<Text>& message) {
    const Wide bytes = size(message.count, message.datatype);
    const std::optional<Wide> peer = peer_of(message.peer);
    if (message.on == nullptr || !peer) return std::nullopt;
    if (!message.mode) return rank_.receive(*message.on, *peer, whole(message.tag), bytes);
    if (*peer == wildcard) return std::nullopt;
    return rank_.send(*message.on, *peer, whole(message.tag), bytes, *message.mode);
}

void LiballprofReader::single_message(std::optional<Mode> mode, const Communicator* on) {
    if (name_->text.ends_with("_init")) {
        Persistent& defined = persistent_[new_request(fields_[6])];
        if (defined.line == 0) defined.line = rank_.line;
        defined.message = {mode,
                           on,
                           std::string(fields_[1]),
                           std::string(fields_[2]),
                           std::string(fields_[3]),
                           std::string(fields_[4])};
        return;
    }
    const std::optional<Row> row =
        post<std::string_view>({mode, on, fields_[1], fields_[2], fields_[3], fields_[4]});
    if (is_immediate()) {
        begin(new_request(fields_[6]), row);
    } else if (row) {
        rank_.wait(*row);
    }
}

bool LiballprofReader::start(Wide request) {
    const auto found = persistent_.find(request);
    const bool is_modelled = found != persistent_.end() && found->second.message.on != nullptr;
    begin(request, is_modelled ? post(found->second.message) : std::nullopt);
    return is_modelled;
}

void LiballprofReader::exchange(const Communicator* on) {
    const auto [data, source] = is("MPI_Sendrecv") ? std::pair(6, 8) : std::pair(1, 5);
    const std::optional<Row> in = post<std::string_view>(
        {std::nullopt, on, fields_[data], fields_[data + 1], fields_[source], fields_[source + 1]});
    const std::optional<Row> out = post<std::string_view>(
        {Mode::standard, on, fields_[1], fields_[2], fields_[3], fields_[4]});
    if (in) rank_.wait(*in);
    if (out) rank_.wait(*out);
}

void LiballprofReader::probe(const Communicator* on) {
    const auto [found, peer, tag] = sighting();
    const std::optional<Wide> source = peer_of(peer);
    if (!found.value_or(!is("MPI_Iprobe"))) return rank_.poll();
    const bool has_row = on != nullptr && source;
    if (is("MPI_Probe") || is("MPI_Iprobe")) {
        if (has_row) rank_.probe(on, *source, whole(tag));
        return;
    }
    std::optional<Row> row;
    if (has_row) {
        row = rank_.receive(*on, *source, whole(tag), 0);
        if (!found) rank_.cast(*row, Role::poll);
        rank_.wait(*row);
    }
    std::string address(fields_[-2]);
    if (found) {
        matched_.emplace_back(std::move(address), row);
    } else {
        last_improbe_.try_emplace(address, Match{rank_.line, row}).first->second.row = row;
    }
}

/// The last MPI_Improbe with the message's address is the one that found it.
bool LiballprofReader::receive_matched() {
    fields_.require_size(5);
    const std::string address(fields_[3]);
    auto match = std::ranges::find(matched_, address, [](const auto& each) { return each.first; });
    auto improbe = last_improbe_.find(address);
    if (match == matched_.end() && improbe == last_improbe_.end()) {
        match = matched_.begin();
        improbe = std::ranges::max_element(last_improbe_, {},
                                           [](const auto& each) { return each.second.line; });
    }
    std::optional<Row> row;
    if (match != matched_.end()) {
        row = match->second;
        matched_.erase(match);
    } else if (improbe != last_improbe_.end()) {
        row = improbe->second.row;
        last_improbe_.erase(improbe);
    } else {
        return false;
    }
    if (row) {
        rank_.cast(*row, Role::kept);
        rank_.resize(*row, size(fields_[1], fields_[2]));
    }
    const Row taken = rank_.take_matched();
    if (is_immediate()) {
        begin(new_request(fields_[4]), taken);
    } else {
        rank_.wait(taken);
    }
    return true;
}

void LiballprofReader::collective(const Communicator& on) {
    const auto root_field = static_cast<std::int64_t>(name_->layout.find('r'));
    const Wide root = on.check(name_->is_rooted ? whole(fields_[root_field]) : 0);
    const Row row =
        rank_.collective(name_->collective, on, root, collective_size(on, root), name_->is_varying);
    if (is_immediate()) begin(new_request(fields_[-1]), row);
}

Wide LiballprofReader::collective_size(const Communicator& on, Wide root) {
    const std::string& layout = name_->layout;
    if (name_->collective == Kind::barrier) return 0;
    // The other side is ignored by MPI, or may be MPI_IN_PLACE.
    const bool sending =
        name_->collective == (on.member(root) == rank_.rank ? Kind::scatter : Kind::gather);
    const auto field = [&](const char* letters) {
        return fields_[static_cast<std::int64_t>(sending ? layout.find_first_of(letters)
                                                         : layout.find_last_of(letters))];
    };
    const std::string_view datatype = field("t");
    counts_.split(field("nN"), ',');
    Wide total = 0;
    for (const std::string_view count : counts_) total = sum(total, size(count, datatype));
    if (name_->is_rooted && counts_.size() > 1)
        return size(counts_[static_cast<std::int64_t>(root)], datatype);
    return (total / counts_.size()) - (total % counts_.size() < 0 ? 1 : 0);
}

}  // namespace detour::reading
