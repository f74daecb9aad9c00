"""Real machines, as fitted to public measurements. They hold the fitted figures, and no data.

A fabric's error is the median one of the collectives that it was fitted to. That of noise is the
median one of the time that a computation and a barrier lose, over the lengths and ranks of
`noise.fit`. Its `pinned` is twice the length of the trace's timer tick.
"""

from detour._model.fabric import Fabric, preset
from detour._model.measured import preset_data
from detour._model.sources import Source


def _noise(name: str) -> list[Source]:
    return [Source.from_dict(source) for source in preset_data("noise", name)["noise"]]


def archer2() -> Fabric:
    """ARCHER2, an HPE Cray EX with Slingshot and Cray MPICH.

    Its median error is 11% on 1 to 32 nodes of 128 ranks. It is fitted to EPCC's runs of IMB in
    github.com/hpc-uk/archer-benchmarks.
    """
    return preset("archer2")


def aws_hpc6a() -> Fabric:
    """AWS's hpc6a instances with EFA.

    Its median error is 13% on 32 to 256 nodes of 96 ranks. It is fitted to LLNL's runs of the OSU
    benchmarks in github.com/converged-computing/performance-study.
    """
    return preset("aws_hpc6a")


def lassen() -> Fabric:
    """Lassen, an IBM Power9 cluster with EDR InfiniBand.

    Its median error is 18% on 4 to 128 nodes of one rank. It is fitted to LLNL's runs of the OSU
    benchmarks in github.com/converged-computing/metrics-operator-experiments. Its figures for
    several ranks a node are assumptions.
    """
    return preset("lassen")


def csd3_ib() -> Fabric:
    """Cambridge's CSD3 over InfiniBand, with Open MPI.

    Its median error is 6% on 2 nodes of 32 ranks. It is fitted to StackHPC's runs of the OSU
    benchmarks in github.com/stackhpc/hpc-tests.
    """
    return preset("csd3_ib")


def csd3_roce() -> Fabric:
    """Cambridge's CSD3 over RoCE, with Open MPI.

    Its median error is 6% on 2 nodes of 32 ranks. It is fitted to StackHPC's runs of the OSU
    benchmarks in github.com/stackhpc/hpc-tests.
    """
    return preset("csd3_roce")


def alaska_ib() -> Fabric:
    """The cluster AlaSKA over InfiniBand, with Open MPI.

    Its median error is 14% on 2 nodes of 32 ranks. It is fitted to StackHPC's runs of the OSU
    benchmarks in github.com/stackhpc/hpc-tests.
    """
    return preset("alaska_ib")


def alaska_roce() -> Fabric:
    """The cluster AlaSKA over RoCE, with Open MPI.

    Its median error is 9% on 2 nodes of 32 ranks. It is fitted to StackHPC's runs of the OSU
    benchmarks in github.com/stackhpc/hpc-tests.
    """
    return preset("alaska_roce")


def alps() -> Fabric:
    """Alps, an HPE Cray EX with Slingshot, in 2022.

    Its median error is 1% on 4 to 32 nodes of one rank. It is fitted to the Netgauge runs of De
    Sensi and others in github.com/DanieleDeSensi/cloud_noise_data. Its figures for several ranks a
    node are assumptions, and so is the cost of reducing.
    """
    return preset("alps")


def daint() -> Fabric:
    """Piz Daint, a Cray XC with Aries.

    Its median error is 13% on 4 to 32 nodes of one rank. It is fitted to the Netgauge runs of De
    Sensi and others in github.com/DanieleDeSensi/cloud_noise_data. Its figures for several ranks a
    node are assumptions, and so is the cost of reducing.
    """
    return preset("daint")


def gcp() -> Fabric:
    """Google Cloud's instances in 2022.

    Its median error is 6% on 4 to 16 nodes of one rank. It is fitted to the Netgauge runs of De
    Sensi and others in github.com/DanieleDeSensi/cloud_noise_data. Its figures for several ranks a
    node are assumptions, and so is the cost of reducing.
    """
    return preset("gcp")


def alps_noise() -> list[Source]:
    """The noise of one core of Alps, in 2022.

    Its median error is 5%, and its largest 30%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("alps")


def daint_noise() -> list[Source]:
    """The noise of one core of Piz Daint, in 2022.

    Its median error is 5%, and its largest 20%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("daint")


def deep_est_noise() -> list[Source]:
    """The noise of one core of DEEP-EST, in 2022.

    Its median error is 2%, and its largest 10%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("deep_est")


def aws_c5n_noise() -> list[Source]:
    """The noise of one core of AWS's c5n.metal, in 2022.

    Its median error is 4%, and its largest 20%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("aws_c5n")


def azure_hb_noise() -> list[Source]:
    """The noise of one core of Azure's HBv2, in 2022.

    Its median error is 3%, and its largest 19%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("azure_hb")


def azure_hc_noise() -> list[Source]:
    """The noise of one core of Azure's HC44rs, in 2022.

    Its median error is 2%, and its largest 15%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("azure_hc")


def gcp_noise() -> list[Source]:
    """The noise of one core of Google Cloud, in 2022.

    Its median error is 10%, and its largest 30%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("gcp")


def oracle_noise() -> list[Source]:
    """The noise of one core of Oracle Cloud, in 2022.

    Its median error is 1%, and its largest 15%. It is fitted to the Netgauge runs of De Sensi and
    others in github.com/DanieleDeSensi/cloud_noise_data.
    """
    return _noise("oracle")
