#include "sst-components/parts/slots.hpp"

#include <sst/core/component.h>
#include <sst/core/event.h>
#include <sst/core/link.h>

#include <filesystem>
#include <fstream>

#include "sst-components/shards/relayed_post.hpp"
#include "sst-components/shards/shard_work.hpp"

namespace detour::sst {

/// What one shard has for another at an exchange, or a part of that.
class Sack : public SST::Event {
  public:
    Bag bag;
    std::size_t in_all = 0;  ///< The words in all the parts.
    std::int64_t bid = 0;
    bool more = false;  ///< Whether its sender has more to come, for any shard.

    // SST would set up a pool of 2 MB for events of this size, and only a few are ever under way.
    static void* operator new(std::size_t size) { return ::operator new(size); }
    static void operator delete(void* sack) { ::operator delete(sack); }

    void serialize_order(SST::Core::Serialization::serializer& ser) override {
        Event::serialize_order(ser);
        std::size_t size = bag.size();
        SST_SER(size);
        SST_SER(in_all);
        SST_SER(bid);
        SST_SER(more);
        bag.resize(size);
        // SST would copy a vector number by number.
        if (size > 0) ser.raw(bag.data(), size * sizeof(Bag::value_type));
    }

    ImplementSerializable(detour::sst::Sack);
};

/// SST's own time only counts the exchanges, each of which takes the links' latency.
class ShardComponent : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(ShardComponent, "detour", "shard", DETOUR_ELI_VERSION,
                               "Some nodes of a machine on LogGOPS or a Fabric, which detour's "
                               "embedded engine simulates. SST carries the mail between shards.",
                               COMPONENT_CATEGORY_SYSTEM)
    SST_ELI_DOCUMENT_PARAMS(
        {"shard", "This one's number, from 0.", nullptr},
        {"shards", "How many there are.", nullptr},
        {"network", "A file with the network, as detour export writes it.", nullptr},
        {"output", "A folder for the records: one file for each shard.", nullptr},
        {"timeline", "The ranks whose every piece of work is recorded, such as [0, 9].", ""},
        {"lags", "Whether the records say how long each rank was kept busy.", "false"},
        {"storage",
         "For the phase output: storage.latency, and those of a detour.file_system in that form.",
         ""},
        {"tasks_file", "Instead of phases: a task graph, as for detour.task_node.", ""},
        DETOUR_APPLICATION_PARAMETERS, DETOUR_NODE_PARAMETERS)
    SST_ELI_DOCUMENT_PORTS({"shard%d", "To the shard of that number. All have one latency.", {}})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(DETOUR_NODE_SLOTS)

    ShardComponent(SST::ComponentId_t id, SST::Params& params) : Component(id) {
        guarded(getName(), [&] {
            folder_ = required(params, "output");
            here_ = static_cast<int>(integer_in(params, "shard"));
            std::filesystem::create_directories(folder_);
        });
        reporting([&] { prepare(params); });
    }

    void setup() override {
        if (post_) start_->send(std::make_unique<Sack>().release());
    }

  private:
    /// Leaves a mistake in the study where Python finds it, word for word.
    template <class Action>
    void reporting(const Action& action) {
        const auto leave = [this](const std::string& message) {
            write_whole(folder_ + "/error-" + std::to_string(here_) + ".txt", message);
            abort_run(message);
        };
        guarded(getName(), [&] {
            try {
                action();
            } catch (const Error& error) {
                leave(error.what());
            } catch (const std::bad_alloc&) {
                leave("launcher: a process ran out of memory. Start them on more hosts.");
            }
        });
    }

    void prepare(SST::Params& params) {
        using Handler = SST::Event::Handler<ShardComponent, &ShardComponent::arrived, int>;
        work_ = std::make_unique<ShardWork>(
            params, *loadComponentExtension<Slots>(params, false)->blueprint().model);
        const auto shards = static_cast<int>(integer_in(params, "shards"));
        for (int shard = 0; shard < shards; ++shard) {
            const std::string port = "shard" + std::to_string(shard);
            links_.push_back(shard == here_ ? nullptr
                                            : configureLink(port, "1ps", new Handler(this, shard)));
            require(shard == here_ || links_.back() != nullptr,
                    getName() + ": its port " + port + " is open. Link it to that shard.");
        }
        const Cut cut = work_->cut(shards);
        if (here_ >= cut.shards()) return;
        post_ = std::make_unique<RelayedPost>(cut, here_, [this](Post& post, Progress& progress) {
            work_->run(post, progress, folder_);
        });
        start_ = configureSelfLink("start", "1ps", new Handler(this, here_));
        registerAsPrimaryComponent();
        primaryComponentDoNotEndSim();
    }

    void arrived(SST::Event* event, int shard) {
        if (const std::unique_ptr<Sack> sack(static_cast<Sack*>(event)); shard != here_) {
            reporting(
                [&] { post_->deliver(shard, std::move(sack->bag), sack->in_all, sack->bid); });
            more_ = more_ || sack->more;
        }
        if (--awaited_ == 0) reporting([this] { more_ ? send_part() : go_on(); });
    }

    void go_on() {
        const auto show = [this](double fraction) {
            if (here_ == 0) std::ofstream(folder_ + "/progress") << int(1000 * fraction) << '\n';
        };
        if (!post_->resume(show)) return end();
        ++exchanges_;
        sent_ = 0;
        send_part();
    }

    /// Divides the mail that an engine has not. All shards do this until none has more.
    void send_part() {
        const std::size_t first = std::exchange(sent_, sent_ + post_->most_words());
        more_ = false;
        for (int shard = 0; shard < post_->shards(); ++shard)
            more_ = more_ || post_->to(shard).size() > sent_;
        awaited_ = post_->shards() - 1;
        for (int shard = 0; shard < post_->shards(); ++shard) {
            if (shard == here_) continue;
            auto sack = std::make_unique<Sack>();
            sack->in_all = post_->to(shard).size();
            sack->bag = post_->take_part(shard, first, sent_);
            sack->bid = post_->bid();
            sack->more = more_;
            bytes_ += sack->bag.size() * sizeof(Bag::value_type);
            links_[static_cast<std::size_t>(shard)]->send(sack.release());
        }
    }

    void end() {
        const Record record{
            {"shards", post_->shards()}, {"exchanges", exchanges_}, {"bytes_sent", bytes_}};
        if (here_ == 0) write_whole(folder_ + "/finished.json", record.dump() + '\n');
        primaryComponentOKToEndSim();
    }

    std::string folder_;
    int here_ = 0;
    std::vector<SST::Link*> links_;
    SST::Link* start_ = nullptr;
    int awaited_ = 1;
    bool more_ = false;
    std::size_t sent_ = 0;  ///< Of each bag in this exchange.
    std::size_t exchanges_ = 0;
    std::size_t bytes_ = 0;
    std::unique_ptr<ShardWork> work_;
    std::unique_ptr<RelayedPost> post_;
};

}  // namespace detour::sst
