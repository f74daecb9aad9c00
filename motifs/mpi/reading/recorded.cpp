#include <algorithm>
#include <array>
#include <optional>

#include "core/text.hpp"
#include "motifs/mpi/reading/text_reader.hpp"

namespace detour::reading {
namespace {

constexpr Wide no_peer = -2;
constexpr Wide blocking = 0;  ///< In the place of a request.
constexpr Wide nanosecond = 1000;

struct Action {
    char letter;
    std::size_t count;
    std::array<Wide, 6> values;
};

std::size_t fields_of(std::string_view action) {
    constexpr std::array<std::string_view, 7> by_count{"u",    "gxfmpt", "y", "",
                                                       "cCwk", "srSRb",  "P"};
    for (std::size_t count = 0; action.size() == 1 && count < by_count.size(); ++count) {
        if (is_among(action.front(), by_count[count])) return count;
    }
    damaged();
}

/// A message or a collective, which may be started again and again.
struct Operation {
    const CallName* name;
    const Communicator* on;
    Action action;
};

struct Part {
    Row row;
    const Communicator* on = nullptr;  ///< If the request's status will describe the row.
};

/// Shared, since a partitioned send joins its request only when it is ready.
using Request = std::shared_ptr<std::vector<Part>>;

class RecordedReader : public TextReader {
  public:
    RecordedReader(RankBuilder& rank, RankText file, CallNames& names)
        : TextReader(rank, file), names_(names) {}

  private:
    struct Unready {
        Wide partitions;
        Operation operation;
        Request request;
    };

    State read(std::string_view line) override {
        words_.split_at_blanks(line);
        const std::string_view first = words_[0];
        if (!has_header_) {
            header();
        } else if (first == "MPI_Finalize") {
            words_.require_size(3);
            if (whole(words_[1]) != whole(words_[2])) damaged();
            rank_.finalize(whole(words_[1]) * nanosecond);
        } else if (first.starts_with("MPI_")) {
            call(names_[first]);
        } else if (first == "local" || first == "unmodelled") {
            trace_.count(words_[1], whole(words_[2]));
            if (first == "unmodelled") trace_.count_unmodelled(words_[1], whole(words_[2]));
        } else {
            describe_communicator(first);
        }
        return State::reading;
    }

    void end() override {
        if (!has_header_) header();
    }

    void header() {
        if (words_.size() != 6 || words_[0] != "detour-trace" || words_[2] != "rank" ||
            words_[4] != "of" || !is_digits(words_[1]) || !is_digits(words_[3]) ||
            !is_digits(words_[5]))
            throw Mistake("it does not begin with 'detour-trace'. Keep one trace in each folder.");
        const Wide version = whole(words_[1]);
        const Wide rank = whole(words_[3]);
        const Wide ranks = whole(words_[5]);
        const Wide files = trace_.world().size();
        if (version != 1 && version != 2) {
            throw Mistake("its format is version " + written(version) +
                          ", not 1 or 2. Upgrade detour.");
        }
        if (rank != rank_.rank) {
            throw Mistake("it was written by rank " + written(rank) +
                          ". Give the files their first names back.");
        }
        if (ranks > files) {
            throw Mistake("the run had " + written(ranks) + " ranks, but the file of rank " +
                          written(files) + " is missing. Put every rank's file in the folder.");
        }
        if (ranks < files) {
            throw Mistake("the run had " + written(ranks) + " ranks, not " + written(files) +
                          ". Keep one trace in each folder.");
        }
        has_header_ = true;
    }

    [[nodiscard]] const Communicator& communicator(Wide number) const {
        const auto found = communicators_.find(number);
        if (found == communicators_.end()) damaged();
        return *found->second;
    }

    void describe_communicator(std::string_view what) {
        const Wide number = whole(words_[1]);
        std::vector<Wide> rest;
        for (std::int64_t i = 2; i < words_.size(); ++i) rest.push_back(whole(words_[i]));
        if (what == "communicator") {
            define(number, rest);
        } else if (what == "cartesian") {
            std::array<std::vector<Wide>, 2> axes;
            for (std::size_t i = 0; i < rest.size(); ++i) axes[i % 2].push_back(rest[i]);
            trace_.cartesian(communicator(number), axes[0], axes[1]);
        } else if (what == "node" && rest.empty()) {
            trace_.of_nodes.insert(communicator(number).index);
        } else {
            damaged();
        }
    }

    void define(Wide number, const std::vector<Wide>& ranks) {
        std::vector<std::int32_t> members(ranks.size());
        std::ranges::transform(ranks, members.begin(),
                               [&](Wide rank) { return trace_.world().check(rank); });
        const std::set distinct(members.begin(), members.end());
        if (!distinct.contains(rank_.rank) || distinct.size() < members.size()) damaged();
        // Creation is collective, so all members number those with the same members alike.
        communicators_[number] = &trace_.communicator(members, written(created_[members]++));
    }

    void call(const CallName& name) {
        actions_.clear();
        for (std::int64_t at = 3; at < words_.size();) {
            const std::string_view letter = words_[at++];
            Action& action = actions_.emplace_back(Action{letter.front(), fields_of(letter), {}});
            for (std::size_t i = 0; i < action.count; ++i) action.values[i] = whole(words_[at++]);
        }
        const bool has_thread = !actions_.empty() && actions_.front().letter == 't';
        rank_.enter(name.text, whole(words_[1]) * nanosecond, whole(words_[2]) * nanosecond,
                    has_thread ? actions_.front().values[0] : 0);
        for (const Action& action : std::span(actions_).subspan(has_thread ? 1 : 0))
            act(name, action);
        for (auto& [handle, operations] : defined_) persistent_[handle] = std::move(operations);
        for (auto& [handle, request] : started_) {
            if (handle != blocking) {
                open_.emplace(handle, std::move(request));
            } else if (name.collective == Kind::compute || name.text.ends_with("_init")) {
                for (const Part& part : *request) done_.push_back(part.row);
            }
        }
        rank_.wait(done_);
        defined_.clear();
        started_.clear();
        done_.clear();
    }

    void act(const CallName& name, const Action& action) {
        const auto& [letter, count, values] = action;
        if (letter == 'p') {
            rank_.after_polling(values[0] * nanosecond);
        } else if (letter == 'u' || (is_among(letter, "srcb") && values[0] < 0)) {
            trace_.count_unmodelled(name.text);
        } else if (is_among(letter, "src")) {
            Request& request = started_[values[count - 1]];
            if (!request) request = std::make_shared<std::vector<Part>>();
            start(operation(name, action), request);
        } else if (is_among(letter, "SRCP")) {
            defined_[values[letter == 'C' ? 3 : 4]].push_back(operation(name, action));
        } else if (letter == 'b') {
            if (values[1] != no_peer) rank_.probe(&communicator(values[0]), values[1], values[2]);
        } else if (letter == 'm') {
            started_[values[0]] =
                std::make_shared<std::vector<Part>>(1, Part{rank_.take_matched()});
        } else if (letter == 'g') {
            restart(name, values[0]);
        } else if (letter == 'y') {
            make_ready(values[0], values[1]);
        } else {
            complete(action);
        }
    }

    Operation operation(const CallName& name, const Action& action) {
        const Communicator* on = &communicator(action.values[0]);
        const bool among_neighbours =
            name.text.starts_with("MPI_Neighbor_") || name.text.starts_with("MPI_Ineighbor_");
        if (action.letter == 'C' || (among_neighbours && is_among(action.letter, "SR"))) {
            // Ranks define persistent collectives in the same order, but may start them in any.
            std::set<std::uint32_t>& lines = collectives_[on->index];
            lines.insert(rank_.line);
            on = &trace_.beside(*on, "persistent " + std::to_string(lines.size()));
        } else if (among_neighbours) {
            on = &trace_.beside(*on, "neighbours");
        } else if (name.text == "MPI_Psend_init" || name.text == "MPI_Precv_init") {
            on = &trace_.beside(*on, "partitioned");
        }
        return {&name, on, action};
    }

    void start(const Operation& operation, const Request& request) {
        const auto& [name, on, action] = operation;
        const auto& values = action.values;
        if (lower_case(action.letter) == 'c') {
            if (name->collective == Kind::compute) damaged();
            request->push_back(
                {rank_.collective(name->collective, *on, values[1], values[2], name->is_varying)});
        } else if (values[1] == no_peer) {
            return;
        } else if (lower_case(action.letter) != 'r') {
            request->push_back({rank_.send(*on, values[1], values[2], values[3], name->mode)});
        } else {
            // The status of any other request with a receive in it says nothing about that.
            const bool has_status = name->text == "MPI_Irecv" || name->text == "MPI_Recv_init";
            request->push_back(
                {rank_.receive(*on, values[1], values[2], values[3]), has_status ? on : nullptr});
        }
    }

    void restart(const CallName& name, Wide handle) {
        const auto found = persistent_.find(handle);
        if (found == persistent_.end()) return trace_.count_unmodelled(name.text);
        const Request request = std::make_shared<std::vector<Part>>();
        for (const Operation& operation : found->second) {
            if (operation.action.letter == 'P') {
                unready_[handle] = {operation.action.values[5], operation, request};
            } else {
                start(operation, request);
            }
        }
        open_.emplace(handle, request);
    }

    /// A partitioned message is sent once all of it is ready.
    void make_ready(Wide handle, std::optional<Wide> partitions) {
        const auto found = unready_.find(handle);
        if (found == unready_.end()) return;
        Unready& send = found->second;
        if (partitions && *partitions < send.partitions) {
            send.partitions = sum(send.partitions, -*partitions);
        } else {
            start(send.operation, send.request);
            unready_.erase(found);
        }
    }

    void complete(const Action& action) {
        const auto& [letter, count, values] = action;
        const Wide handle = values[0];
        make_ready(handle, std::nullopt);
        if (letter == 'f') persistent_.erase(handle);
        auto found = open_.lower_bound(handle);
        // After a k it stays open, with nothing more to wait for.
        while (letter == 'k' && found != open_.end() && found->first == handle &&
               found->second->empty())
            ++found;
        // It is idle, or was started by a call that is not modelled.
        if (found == open_.end() || found->first != handle) return;
        for (const auto& [row, on] : *found->second) {
            if (letter == 'x') rank_.drop(row);
            if (letter == 'x' || letter == 'f') continue;
            if (on != nullptr && count == 1) damaged();
            if (on != nullptr && values[1] >= 0) {
                rank_.receive(*on, values[1], values[2], values[3]);
                rank_.move_last(row);
            }
            done_.push_back(row);
        }
        found->second->clear();
        if (letter != 'k') open_.erase(found);
    }

    CallNames& names_;
    bool has_header_ = false;
    std::map<Wide, const Communicator*> communicators_{{0, &trace_.world()}};
    std::map<std::vector<std::int32_t>, std::int64_t> created_;
    std::map<Wide, std::vector<Operation>> persistent_;
    /// The lines that define persistent collectives, by communicator.
    std::map<std::int32_t, std::set<std::uint32_t>> collectives_;
    std::map<Wide, Unready> unready_;
    /// MPI libraries hand out one shared handle for all requests that complete at once.
    std::multimap<Wide, Request> open_;

    // The present line. Those of its actions that name one request make it up together.
    Fields words_;
    std::vector<Action> actions_;
    std::map<Wide, std::vector<Operation>> defined_;
    std::map<Wide, Request> started_;
    std::vector<Row> done_;
};

}  // namespace

std::unique_ptr<TextReader> recorded_reader(RankBuilder& rank, RankText file, CallNames& names) {
    return std::make_unique<RecordedReader>(rank, file, names);
}

}  // namespace detour::reading
