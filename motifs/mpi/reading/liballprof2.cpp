#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "motifs/mpi/reading/liballprof.hpp"
#include "motifs/mpi/reading/liballprof2_datatypes.hpp"
#include "motifs/mpi/reading/liballprof2_lines.hpp"

namespace detour::reading {
namespace {

/// The number of arguments of the calls whose last is a status.
const std::map<std::string_view, std::int64_t> with_status{{"MPI_Recv", 7},
                                                           {"MPI_Sendrecv", 12},
                                                           {"MPI_Sendrecv_replace", 9},
                                                           {"MPI_Wait", 2},
                                                           {"MPI_Test", 3},
                                                           {"MPI_Waitany", 5},
                                                           {"MPI_Testany", 6},
                                                           {"MPI_Probe", 4},
                                                           {"MPI_Iprobe", 5},
                                                           {"MPI_Mprobe", 5},
                                                           {"MPI_Improbe", 6},
                                                           {"MPI_Mrecv", 5},
                                                           {"MPI_Request_get_status", 3}};

/// The run of those characters that follows the line's opening, which is in lower case.
std::string_view after(std::string_view opening, std::string_view line, const char* characters) {
    if (lower_case(line.substr(0, opening.size())) != opening) return {};
    line.remove_prefix(opening.size());
    return line.substr(0, line.find_first_not_of(characters));
}

class Reader2 : public LiballprofReader {
  public:
    using LiballprofReader::LiballprofReader;

  private:
    /// A request that has not ended.
    struct Pending {
        Wide handle;
        std::optional<Row> row;
    };

    void comment(std::string_view line) override {
        const std::string_view time = after("# curren timestamp: ", line, "0123456789.,");
        if (!time.empty()) zero_ = picoseconds(time);
        if (after("# pcontrol with value / epoch ", line, "0123456789") == "0") is_paused_ = true;
    }

    /// Times count from the end of MPI_Init, and stand while tracing is off.
    Times parse(std::string_view line) override {
        fields_.split(flatten_(line), ':');
        name_ = &names_[fields_.take_first()];
        const std::string_view start_field = fields_.take_first();
        std::string_view end_field = fields_.take_last();
        const auto known = with_status.find(name_->text);
        if (known != with_status.end() && known->second == fields_.size() + 1) {
            // MPI_STATUS_IGNORE is one digit, without a colon after it.
            fields_.add(end_field.substr(0, 1));
            end_field.remove_prefix(fields_[-1].size());
        } else if (name_->text.starts_with("MPI_File_")) {
            end_field = start_field;
        }
        const Wide start = picoseconds(start_field);
        const Wide end = picoseconds(end_field);
        if (!has_begun()) return {0, 0};
        if (!zero_ || is_paused_) zero_ = start - last_;
        is_paused_ = false;
        last_ = end - *zero_;
        return {start - *zero_, last_};
    }

    Communicators::Found communicator(std::string_view field) override {
        return communicators_.by_handle(whole(field));
    }

    Wide size(std::string_view count, std::string_view datatype) override {
        const std::optional<Wide> each = datatypes_.size_of(datatype);
        const Wide elements = count.empty() ? 0 : whole(count);
        if (count.empty() || (!each && elements != 0)) trace_.unsized.insert(name_->text);
        return product(elements, each.value_or(0));
    }

    /// Without the list of all counts, a rank's own stands for it.
    void fill_in_counts() override {
        const std::string& layout = name_->layout;
        const auto listed = static_cast<std::int64_t>(layout.find('N'));
        const auto own = static_cast<std::int64_t>(layout.find('n'));
        if (listed < 0 || own < 0 || !fields_[listed].empty()) return;
        if (datatypes_.size_of(fields_[own + 1])) {
            const std::size_t datatype = layout.find('t', static_cast<std::size_t>(listed));
            fields_[listed] = fields_[own];
            fields_[static_cast<std::int64_t>(datatype)] = fields_[own + 1];
        } else if (name_->is_rooted) {
            fields_[listed] = "0";  // The root works in place.
        }
    }

    Sighting sighting() override {
        const bool found = !name_->is_poll || whole(fields_[3]) != 0;
        if (!found || !is_among(',', fields_[-1])) return {found, fields_[0], fields_[1]};
        Fields status;
        status.split(fields_[-1], ',');
        status.require_size(2);
        return {found, status[0], status[1]};
    }

    void cartesian(const Communicator& made) override {
        const std::vector<Wide> sides = wholes(fields_[3]);
        if (!sides.empty() &&
            std::accumulate(sides.begin(), sides.end(), Wide{1}, product) == made.size())
            trace_.cartesian(made, sides, wholes(fields_[5]));
    }

    Wide new_request(std::string_view field) override { return whole(field); }

    void begin(Wide request, std::optional<Row> row) override {
        pending_.push_back({request, row});
    }

    bool other_call() override {
        constexpr std::string_view of_types = "MPI_Type_";
        if (name_->text.starts_with(of_types)) {
            datatypes_.note(std::string_view(name_->text).substr(of_types.size()), fields_);
        } else if (is("MPI_Comm_size")) {
            check_ranks();
        } else if (is("MPI_Cancel") || is("MPI_Request_free")) {
            abandon(whole(fields_[0]));
        } else if (is("MPI_Request_get_status")) {
            get_status(whole(fields_[0]), whole(fields_[1]) != 0);
        } else if (is("MPI_Start") || is("MPI_Startall")) {
            return start_listed(fields_[is("MPI_Start") ? 0 : 2]);
        }
        return name_->is_local;
    }

    void check_ranks() {
        const Communicator& world = trace_.world();
        if (communicator(fields_[0]) != &world || whole(fields_[1]) == world.size()) return;
        throw Mistake("the run had " + written(whole(fields_[1])) + " ranks, but there are " +
                      written(world.size()) +
                      " files. Put every rank's file, and no other, in the folder.");
    }

    void abandon(Wide handle) {
        const auto found = std::ranges::find(pending_, handle, &Pending::handle);
        if (!is("MPI_Cancel")) {
            persistent_.erase(handle);
            if (found != pending_.end()) pending_.erase(found);
        } else if (found != pending_.end()) {
            const std::optional<Row> row = found->row;
            if (!row || !rank_.is_receive(*row)) return;
            rank_.drop(*row);
            found->row.reset();
        }
    }

    void get_status(Wide handle, bool is_complete) {
        for (Pending& each : pending_) {
            if (!is_complete || each.handle != handle || !each.row) continue;
            rank_.wait(*each.row);
            return each.row.reset();
        }
        rank_.poll();
    }

    /// Without a list, a call that starts as many as are at rest starts those.
    bool start_listed(std::string_view listed) {
        std::vector<Wide> handles = wholes(listed);
        if (handles.empty()) {
            std::set<Wide> active;
            for (const Pending& each : pending_) active.insert(each.handle);
            for (const auto& [handle, defined] : persistent_) {
                if (!active.contains(handle)) handles.push_back(handle);
            }
            std::ranges::sort(handles, {}, [&](Wide each) { return persistent_[each].line; });
            if (std::ssize(handles) != whole(fields_[0])) return false;
        }
        if (handles.size() > persistent_.size()) return false;
        bool is_modelled = true;
        for (const Wide handle : handles) is_modelled &= start(handle);
        return is_modelled;
    }

    /// How many requests a wait or a test completed. A bare address stands for some lists.
    Wide ended() {
        if (is("MPI_Wait")) return 1;
        if (is("MPI_Test")) return whole(fields_[1]) != 0 ? 1 : 0;
        const std::int64_t result = is_digits(fields_[1]) ? 2 : 3;
        if (is("MPI_Waitall")) return whole(fields_[0]);
        const Wide found = whole(fields_[result]);
        if (is("MPI_Testall")) return found != 0 ? whole(fields_[0]) : 0;
        // An index, or a number of requests. MPI_UNDEFINED is negative.
        if (found < 0) return 0;
        return name_->text.ends_with("some") ? found : 1;
    }

    /// Handles are read after the call, when only persistent requests still have one.
    bool complete() override {
        const Wide count = ended();
        auto first = pending_.end();
        if ((is("MPI_Wait") || is("MPI_Test")) && !pending_.empty())
            first = std::ranges::find(pending_, whole(fields_[0]), &Pending::handle);
        bool certain = first != pending_.end() || count == 0 || count >= std::ssize(pending_);
        if (first == pending_.end() && count == 1 && !is("MPI_Waitall") &&
            std::ranges::count(fields_[-1], ',') == 1) {
            // A status tells the tag of a receive.
            const auto is_told = [&, tag = wholes(fields_[-1])[1]](const Pending& each) {
                return each.row && rank_.is_receive(*each.row) && rank_.tag(*each.row) == tag;
            };
            first = std::ranges::find_if(pending_, is_told);
            certain = certain || std::ranges::count_if(pending_, is_told) == 1;
        }
        if (first == pending_.end()) first = pending_.begin();
        const auto last =
            first + static_cast<std::int64_t>(std::clamp<Wide>(count, 0, pending_.end() - first));
        rows_.clear();
        for (auto each = first; each != last; ++each) {
            if (each->row) rows_.push_back(*each->row);
        }
        pending_.erase(first, last);
        rank_.wait(rows_);
        if (rows_.empty() && name_->is_poll) rank_.poll();
        return certain;
    }

    LineFlattener flatten_;
    Datatypes datatypes_;
    std::optional<Wide> zero_;  ///< The clock's reading that counts as the end of MPI_Init.
    Wide last_ = 0;
    bool is_paused_ = false;
    std::deque<Pending> pending_;  ///< Oldest first.
    std::vector<Row> rows_;
};

}  // namespace

std::unique_ptr<TextReader> liballprof2_reader(RankBuilder& rank, RankText file, CallNames& names,
                                               Splits& splits) {
    return std::make_unique<Reader2>(rank, file, names, splits);
}

}  // namespace detour::reading
