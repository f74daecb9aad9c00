#include "motifs/mpi/reading/liballprof.hpp"

namespace detour::reading {
namespace {

class Reader1 : public LiballprofReader {
  public:
    using LiballprofReader::LiballprofReader;

  private:
    struct Request {
        Row row;
        std::optional<Row> last_poll;  ///< The wait that stands unless a later call names it.
    };

    /// Of an array of requests.
    struct Addresses {
        Wide first;
        Wide count;
    };

    Times parse(std::string_view line) override {
        fields_.split(line, ':');
        name_ = &names_[fields_.take_first()];
        const std::string_view start = fields_.take_first();
        const std::string_view end = fields_.take_last();
        // The clock is not read before MPI_Init returns, nor after MPI_Finalize is called.
        const bool has_end = name_->is_init || (has_begun() && !is("MPI_Finalize"));
        return {has_begun() ? picoseconds(start) : 0, has_end ? picoseconds(end) : 0};
    }

    Communicators::Found communicator(std::string_view field) override {
        return communicators_.by_triple(field);
    }

    /// A datatype is `id,size,extent`.
    Wide size(std::string_view count, std::string_view datatype) override {
        datatype_.split(datatype, ',');
        datatype_.require_size(3);
        return product(whole(count), whole(datatype_[1]));
    }

    Sighting sighting() override {
        return {name_->is_poll ? std::nullopt : std::optional(true), fields_[0], fields_[1]};
    }

    /// A request is a pointer, or a 4-byte integer in MPICH and in Fortran.
    Wide new_request(std::string_view field) override {
        const Wide address = whole(field);
        newly_seen_.push_back(address);
        if (communicators_.is_mpich() || (address & 7) == 4) stride_ = 4;
        return address;
    }

    void begin(Wide request, std::optional<Row> row) override {
        if (row) {
            open_[request] = {*row, std::nullopt};
        } else {
            open_.erase(request);
        }
    }

    Addresses addresses() {
        const std::string& name = name_->text;
        if (!name.ends_with("all") && !name.ends_with("any") && !name.ends_with("some"))
            return {whole(fields_[0]), 1};
        const Wide count = whole(fields_[0]);
        if (count < 0 || count >= Wide{1} << 31) damaged();
        return {whole(fields_[1]), count};
    }

    /// The format omits what a test found, so the last call to name a request completes it.
    bool complete() override {
        const auto [first, count] = addresses();
        named_.clear();
        rows_.clear();
        for (auto each = open_.lower_bound(first);
             each != open_.end() && each->first < first + (count * stride_); ++each) {
            if (static_cast<std::int64_t>(each->first - first) % stride_ != 0) continue;
            named_.push_back(each);
            rows_.push_back(each->second.row);
        }
        if (named_.empty()) {
            if (name_->is_poll) rank_.poll();
            // An address never seen before holds a copy of some request, and the wait is lost.
            seen_.insert(newly_seen_.begin(), newly_seen_.end());
            newly_seen_.clear();
            return count == 0 || seen_.contains(first);
        }
        const std::span<const Row> waits = rank_.wait(rows_);
        const bool certain = is("MPI_Wait") || is("MPI_Waitall") ||
                             (name_->text.starts_with("MPI_Wait") && named_.size() == 1);
        for (std::size_t i = 0; i < named_.size(); ++i) {
            std::optional<Row>& last_poll = named_[i]->second.last_poll;
            if (last_poll) rank_.cast(*last_poll, Role::poll);
            last_poll = waits[i];
            if (certain) open_.erase(named_[i]);
        }
        return certain;
    }

    bool other_call() override {
        if (is("MPI_Start") || is("MPI_Startall")) {
            const auto [first, count] = addresses();
            if (count > std::ssize(persistent_)) return false;
            bool is_modelled = true;
            for (Wide i = 0; i < count; ++i) is_modelled &= start(first + (i * stride_));
            return is_modelled;
        }
        // Whatever it found, a wait or a test for the request is still to come.
        if (is("MPI_Request_get_status")) rank_.poll();
        if (is("MPI_Cancel") || is("MPI_Request_free")) {
            const auto ended = open_.extract(whole(fields_[0]));
            if (!ended.empty() && is("MPI_Cancel") && rank_.is_receive(ended.mapped().row))
                rank_.drop(ended.mapped().row);
        }
        return name_->is_local;
    }

    std::map<Wide, Request> open_;
    std::set<Wide> seen_;
    std::vector<Wide> newly_seen_;  ///< Most traces never ask what was seen.
    std::int64_t stride_ = 8;
    Fields datatype_;
    std::vector<std::map<Wide, Request>::iterator> named_;
    std::vector<Row> rows_;
};

}  // namespace

std::unique_ptr<TextReader> liballprof1_reader(RankBuilder& rank, RankText file, CallNames& names,
                                               Splits& splits) {
    return std::make_unique<Reader1>(rank, file, names, splits);
}

}  // namespace detour::reading
