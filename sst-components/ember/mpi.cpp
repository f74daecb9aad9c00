// Hermes's MPI interface, call by call: what each means for timing, and how to pass it on.

#include "sst-components/ember/interceptor.hpp"

#include <algorithm>

namespace detour::sst {

using MP::Addr;
using MP::Communicator;
using MP::Functor;
using MP::MessageRequest;
using MP::MessageResponse;
using MP::RankID;
using SST::Hermes::MemAddr;
using std::uint32_t;
using DataType = MP::PayloadDataType;

class Mpi : public MP::Interface {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(Mpi, "detour", "mpi", DETOUR_ELI_VERSION,
                                  "Wraps firefly.hadesMP, so that a motif's computation feels the "
                                  "detours of its detour.node. Name it in the Ember engine's "
                                  "parameter api.0.module.",
                                  SST::Hermes::MP::Interface)

    Mpi(SST::ComponentId_t id, SST::Params& params)
        : Interface(id),
          inner_(loadAnonymousSubComponent<MP::Interface>(
              "firefly.hadesMP", "", 0, SST::ComponentInfo::SHARE_NONE, params)) {}

    std::string getName() override { return inner_->getName(); }
    std::string getType() override { return "mpi"; }
    void setup() override { inner_->setup(); }
    void finish() override { inner_->finish(); }
    int sizeofDataType(DataType type) override { return inner_->sizeofDataType(type); }

    void setOS(SST::Hermes::OS* os) override {
        auto* node = dynamic_cast<Node*>(os);
        if (node == nullptr) abort_run("detour.mpi needs a detour.node in the engine's slot OS.");
        // Firefly casts this statically, so it must get its own.
        inner_->setOS(node->inner());
        calls_ = std::make_unique<Interceptor>(*node, *inner_);
    }

    void init(Functor* done) override { pass(named("init"), done, &Interface::init); }
    void fini(Functor* done) override { pass(named("fini"), done, &Interface::fini); }
    void makeProgress(Functor* done) override {
        pass(named("progress"), done, &Interface::makeProgress);
    }
    void rank(Communicator group, RankID* rank, Functor* done) override {
        pass(named("rank"), done, &Interface::rank, group, rank);
    }
    void size(Communicator group, int* size, Functor* done) override {
        pass(named("size"), done, &Interface::size, group, size);
    }

    void send(const MemAddr& data, uint32_t count, DataType type, RankID to, uint32_t tag,
              Communicator group, Functor* done) override {
        pass(sending("send", to, parcel(to, count, type, tag, group)), done, &Interface::send, data,
             count, type, to, tag, group);
    }
    void isend(const MemAddr& data, uint32_t count, DataType type, RankID to, uint32_t tag,
               Communicator group, MessageRequest* request, Functor* done) override {
        pass(sending("isend", to, parcel(to, count, type, tag, group)), done, &Interface::isend,
             data, count, type, to, tag, group, request);
    }
    void recv(const MemAddr& data, uint32_t count, DataType type, RankID from, uint32_t tag,
              Communicator group, MessageResponse* response, Functor* done) override {
        Call call = receiving(
            "recv", [one = parcel(from, count, type, tag, group)] { return Parcels{one}; });
        if (from != MP::AnySrc) call.peer = from;
        pass(call, done, &Interface::recv, data, count, type, from, tag, group, response);
    }
    void irecv(const MemAddr& data, uint32_t count, DataType type, RankID from, uint32_t tag,
               Communicator group, MessageRequest* request, Functor* done) override {
        const auto remember = [this, request, one = parcel(from, count, type, tag, group)] {
            receives_[*request] = one;
            return Parcels();
        };
        pass(receiving("irecv", remember), done, &Interface::irecv, data, count, type, from, tag,
             group, request);
    }
    void probe(int from, uint32_t tag, Communicator group, MessageResponse* response,
               Functor* done) override {
        pass(named("probe"), done, &Interface::probe, from, tag, group, response);
    }
    void cancel(MessageRequest request, Functor* done) override {
        receives_.erase(request);
        pass(named("cancel"), done, &Interface::cancel, request);
    }

    void wait(MessageRequest request, MessageResponse* response, Functor* done) override {
        pass(receiving("wait", [this, request] { return ended({request}); }), done,
             &Interface::wait, request, response);
    }
    void waitany(int count, MessageRequest* requests, int* index, MessageResponse* response,
                 Functor* done) override {
        const auto received = [this, index, all = copy(count, requests)] {
            return ended({all.at(static_cast<std::size_t>(*index))});
        };
        pass(receiving("waitany", received), done, &Interface::waitany, count, requests, index,
             response);
    }
    void waitall(int count, MessageRequest* requests, MessageResponse** responses,
                 Functor* done) override {
        const auto received = [this, all = copy(count, requests)] { return ended(all); };
        pass(receiving("waitall", received), done, &Interface::waitall, count, requests, responses);
    }
    void test(MessageRequest request, int* flag, MessageResponse* response,
              Functor* done) override {
        const auto received = [this, request, flag] {
            return *flag != 0 ? ended({request}) : Parcels();
        };
        pass(receiving("test", received), done, &Interface::test, request, flag, response);
    }
    void testany(int count, MessageRequest* requests, int* index, int* flag,
                 MessageResponse* response, Functor* done) override {
        const auto received = [this, index, flag, all = copy(count, requests)] {
            return *flag != 0 ? ended({all.at(static_cast<std::size_t>(*index))}) : Parcels();
        };
        pass(receiving("testany", received), done, &Interface::testany, count, requests, index,
             flag, response);
    }

    void barrier(Communicator group, Functor* done) override {
        pass(collective("barrier", group), done, &Interface::barrier, group);
    }
    void allreduce(const MemAddr& in, const MemAddr& out, uint32_t count, DataType type,
                   MP::ReductionOperation op, Communicator group, Functor* done) override {
        pass(collective("allreduce", group, in, count, type), done, &Interface::allreduce, in, out,
             count, type, op, group);
    }
    void reduce(const MemAddr& in, const MemAddr& out, uint32_t count, DataType type,
                MP::ReductionOperation op, RankID root, Communicator group,
                Functor* done) override {
        pass(collective("reduce", group, in, count, type, root), done, &Interface::reduce, in, out,
             count, type, op, root, group);
    }
    void bcast(const MemAddr& data, uint32_t count, DataType type, RankID root, Communicator group,
               Functor* done) override {
        pass(collective("broadcast", group, data, count, type, root), done, &Interface::bcast, data,
             count, type, root, group);
    }
    void scatter(const MemAddr& in, uint32_t in_count, DataType in_type, const MemAddr& out,
                 uint32_t count, DataType type, RankID root, Communicator group,
                 Functor* done) override {
        pass(collective("scatter", group, out, count, type, root), done, &Interface::scatter, in,
             in_count, in_type, out, count, type, root, group);
    }
    void scatterv(const MemAddr& in, int* counts, int* offsets, DataType in_type,
                  const MemAddr& out, int count, DataType type, RankID root, Communicator group,
                  Functor* done) override {
        pass(collective("scatterv", group), done, &Interface::scatterv, in, counts, offsets,
             in_type, out, count, type, root, group);
    }
    void gather(const MemAddr& in, uint32_t count, DataType type, const MemAddr& out,
                uint32_t out_count, DataType out_type, RankID root, Communicator group,
                Functor* done) override {
        pass(collective("gather", group, in, count, type, root), done, &Interface::gather, in,
             count, type, out, out_count, out_type, root, group);
    }
    void gatherv(const MemAddr& in, uint32_t count, DataType type, const MemAddr& out, Addr counts,
                 Addr offsets, DataType out_type, RankID root, Communicator group,
                 Functor* done) override {
        pass(collective("gatherv", group), done, &Interface::gatherv, in, count, type, out, counts,
             offsets, out_type, root, group);
    }
    void allgather(const MemAddr& in, uint32_t count, DataType type, const MemAddr& out,
                   uint32_t out_count, DataType out_type, Communicator group,
                   Functor* done) override {
        pass(collective("allgather", group, in, count, type), done, &Interface::allgather, in,
             count, type, out, out_count, out_type, group);
    }
    void allgatherv(const MemAddr& in, uint32_t count, DataType type, const MemAddr& out,
                    Addr counts, Addr offsets, DataType out_type, Communicator group,
                    Functor* done) override {
        pass(collective("allgatherv", group), done, &Interface::allgatherv, in, count, type, out,
             counts, offsets, out_type, group);
    }
    void alltoall(const MemAddr& in, uint32_t count, DataType type, const MemAddr& out,
                  uint32_t out_count, DataType out_type, Communicator group,
                  Functor* done) override {
        pass(collective("alltoall", group, in, count, type), done, &Interface::alltoall, in, count,
             type, out, out_count, out_type, group);
    }
    void alltoallv(const MemAddr& in, Addr counts, Addr offsets, DataType type, const MemAddr& out,
                   Addr out_counts, Addr out_offsets, DataType out_type, Communicator group,
                   Functor* done) override {
        pass(collective("alltoallv", group), done, &Interface::alltoallv, in, counts, offsets, type,
             out, out_counts, out_offsets, out_type, group);
    }

    void comm_split(Communicator old, int color, int key, Communicator* made,
                    Functor* done) override {
        pass(named("comm_split"), done, &Interface::comm_split, old, color, key, made);
    }
    void comm_create(Communicator old, std::size_t count, int* ranks, Communicator* made,
                     Functor* done) override {
        pass(named("comm_create"), done, &Interface::comm_create, old, count, ranks, made);
    }
    void comm_destroy(Communicator group, Functor* done) override {
        calls_->forget(group);
        pass(named("comm_destroy"), done, &Interface::comm_destroy, group);
    }

  private:
    using Requests = std::vector<MessageRequest>;
    using Parcels = std::vector<Parcel>;

    /// The arguments are copied, since the call may be held.
    template <class Method, class... Arguments>
    void pass(Call call, Functor* done, Method method, Arguments... arguments) {
        calls_->intercept(std::move(call), done,
                          [inner = inner_, method, arguments...](Functor* ours) {
                              (inner->*method)(arguments..., ours);
                          });
    }

    static Call named(const char* name) {
        Call call;
        call.name = name;
        return call;
    }

    /// Only of the world is it known which of the job's ranks its members are.
    Parcel parcel(RankID peer, uint32_t count, DataType type, uint32_t tag, Communicator group) {
        if (!calls_->follows_messages()) return {};
        return {.peer = group == MP::GroupWorld && peer != MP::AnySrc ? Rank{peer} : nobody,
                .size = Bytes{count} * sizeofDataType(type),
                .label = tag};
    }

    static Call sending(const char* name, RankID to, Parcel sent) {
        Call call = named(name);
        call.sent = sent;
        call.peer = to;
        call.sends = true;
        return call;
    }

    template <class Received>
    Call receiving(const char* name, const Received& received) const {
        Call call = named(name);
        if (calls_->follows_messages()) call.received = received;
        return call;
    }

    Call collective(const char* name, Communicator group, const MemAddr& data = MemAddr(nullptr),
                    uint32_t count = 0, DataType type = MP::CHAR, RankID root = 0) {
        Call call = named(name);
        call.communicator = group;
        call.size = Bytes{count} * sizeofDataType(type);
        call.root = root;
        call.real_data = data.getBacking() != nullptr;
        return call;
    }

    /// Firefly clears the requests that it completes.
    Requests copy(int count, const MessageRequest* requests) const {
        return calls_->follows_messages() ? Requests(requests, requests + count) : Requests();
    }

    /// What the receives among these requests, which have just completed, were posted for.
    Parcels ended(const Requests& requests) {
        Parcels parcels;
        for (MessageRequest request : requests) {
            if (const auto posted = receives_.extract(request)) parcels.push_back(posted.mapped());
        }
        return parcels;
    }

    MP::Interface* inner_;
    std::unique_ptr<Interceptor> calls_;
    std::map<MessageRequest, Parcel> receives_;
};

}  // namespace detour::sst
