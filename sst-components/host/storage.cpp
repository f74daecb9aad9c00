#include "sst-components/network/message.hpp"

#include <sst/core/component.h>
#include <sst/core/link.h>

#include "sst-components/host/file_system.hpp"
#include "sst-components/host/write_request.hpp"

namespace detour::sst {

class StorageComponent : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(StorageComponent, "detour", "file_system", DETOUR_ELI_VERSION,
                               "Deals out a file system's bandwidth to jobs, whose ranks ask for "
                               "it, and to further jobs that it plays itself.",
                               COMPONENT_CATEGORY_MEMORY)
    SST_ELI_DOCUMENT_PARAMS(
        {"node_bandwidth", "What one node can send, in bytes a second.", nullptr},
        {"bandwidth", "What the file system takes in all, in bytes a second.", nullptr},
        {"buffer_capacity", "The bytes that the burst buffer holds. 0 is none.", "0"},
        {"buffer_bandwidth", "What it takes in. Left out, all that the nodes send.", ""},
        {"interference", "While n jobs write, it takes bandwidth / (1 + this * (n - 1)).", "0"},
        {"policy", "Such as fair, min-dilation or priority-min-max-0.5.", "max-sys-eff"},
        {"jobs",
         "Separated by ';'. 'job nodes=4 ranks=8' takes the next 8 ports. 'job nodes=4 compute=2 "
         "volume=1e9 instances=9 release=0' is played here; it counts in seconds and bytes, and "
         "takes lists with commas.",
         nullptr},
        {"output", "A folder for storage.json, which lists the grants.", ""})
    SST_ELI_DOCUMENT_PORTS({"rank%d", "To the port storage of a detour.rank.", {}})

    StorageComponent(SST::ComponentId_t id, SST::Params& params)
        : Component(id),
          folder_(params.find<std::string>("output", "")),
          system_(guarded(getName(),
                          [&] {
                              return file_system_in(params, connect(required(params, "jobs")),
                                                    !folder_.empty());
                          })),
          alarm_(configureSelfLink(
              "alarm", "1ps",
              new SST::Event::Handler<StorageComponent, &StorageComponent::woken>(this))) {}

    void finish() override {
        if (!folder_.empty())
            guarded(getName(), [this] { write_report(system_.finish(), folder_); });
    }

  private:
    /// A job whose ranks are simulated.
    struct Client {
        std::size_t job = 0;
        std::vector<SST::Link*> ranks;
        std::size_t ready = 0;
        Picoseconds last_ready = 0;  ///< Had no rank waited for the output before.
        Wide bytes = 0;
        bool writes = false;
    };

    [[nodiscard]] Picoseconds now() const { return static_cast<Picoseconds>(getCurrentSimCycle()); }

    std::vector<IoJob> connect(const std::string& lines) {
        std::vector<IoJob> jobs;
        std::int64_t ports = 0;
        for (const std::string& line : split(lines, ';')) {
            Arguments arguments(line);
            const std::int64_t ranks = arguments.integer("ranks", 0);
            jobs.push_back(io_job_in(arguments));
            arguments.require_all_read();
            require((ranks > 0) != (jobs.back().instances > 0),
                    "jobs: each needs either ranks or instances. Give one of them.");
            if (ranks <= 0) continue;
            clients_.emplace_back().job = jobs.size() - 1;
            for (const std::int64_t end = ports + ranks; ports < end; ++ports) {
                using Handler =
                    SST::Event::Handler<StorageComponent, &StorageComponent::asked, std::size_t>;
                const std::string port = "rank" + std::to_string(ports);
                require(isPortConnected(port), "its port " + port + " is open. Link it to a rank.");
                clients_.back().ranks.push_back(
                    configureLink(port, "1ps", new Handler(this, clients_.size() - 1)));
            }
        }
        return jobs;
    }

    void asked(SST::Event* event, std::size_t index) {
        const std::unique_ptr<WriteRequest> part(static_cast<WriteRequest*>(event));
        Client& client = clients_[index];
        client.bytes += part->size;
        client.last_ready = std::max(client.last_ready, now() - part->waited);
        if (++client.ready < client.ranks.size()) return;
        system_.request(client.job, {.time = now(),
                                     .bytes = static_cast<double>(std::exchange(client.bytes, 0)),
                                     .waited = now() - client.last_ready,
                                     .asynchronous = part->asynchronous});
        client.ready = 0;
        client.writes = true;
        guarded(getName(), [this] { catch_up(); });
    }

    void woken(SST::Event* /*event*/) {
        if (now() == due_) guarded(getName(), [this] { catch_up(); });
    }

    /// While no rank waits, the other jobs can be played later.
    void catch_up() {
        while (std::ranges::any_of(clients_, &Client::writes)) {
            const Picoseconds next = round_time(system_.next_event() * second);
            if (next > now()) {
                due_ = within_limit(next);
                alarm_->send(static_cast<SST::SimTime_t>(due_ - now()), nullptr);
                return;
            }
            system_.step();
            for (Client& client : clients_) {
                if (!client.writes || system_.waits(client.job)) continue;
                client.writes = false;
                for (SST::Link* rank : client.ranks) rank->send(new Message);
            }
        }
    }

    std::string folder_;
    std::vector<Client> clients_;
    FileSystem system_;
    SST::Link* alarm_;
    Picoseconds due_ = -1;
};

}  // namespace detour::sst
